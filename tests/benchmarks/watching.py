"""500 idle clusters of 10 nodes: one real API server, registered 500 times, whose Node objects send heartbeats."""

import time

import psutil

from tests.support.api_server import ApiServer
from tests.support.console import Console
from tests.support.kubelets import as_kubelets
from tests.support.twin import twin_kubeconfig
from tests.support.waiting import eventually

from .report import check_target, show
from .startup import pss_megabytes

CLUSTERS = 500
NODES_EACH = 10
#: As often as a kubelet reports an unchanged status, and as Moorage samples usage.
ROUND_SECONDS = 300
WRITES = "SELECT (SELECT sum(revision) FROM nodes_node) + (SELECT sum(revision) FROM clusters_cluster)"


def register(console, server, count):
    spec = {"importedConfig": {"kubeconfig": twin_kubeconfig(server)}}
    clusters = [{"kind": "Cluster", "metadata": {"name": f"c{number}"}, "spec": spec} for number in range(count)]
    applied = console.api.post(
        "apply/", json=[{"apiVersion": "moorage.io/v1", **cluster} for cluster in clusters], timeout=600
    )
    applied.raise_for_status()


def cpu_percent(console, meanwhile):
    """Returns the console's CPU use, exited children included, in percent of one core."""

    def spent():
        return sum(sum(process.cpu_times()[:4]) for process in console.processes() if process.is_running())

    before, started = spent(), time.monotonic()
    meanwhile()
    return 100 * (spent() - before) / (time.monotonic() - started)


def measure(runs):
    with Console(quiet=True) as console, ApiServer(console.folder) as server, console.start().database() as database:

        def heartbeats():
            for number in range(NODES_EACH):
                as_kubelets(server, lambda kubelets, number=number: kubelets.report(number))
                time.sleep(ROUND_SECONDS / NODES_EACH)

        as_kubelets(server, lambda kubelets: kubelets.register(range(NODES_EACH)))
        show("Baseline: no cluster, share of one core", [cpu_percent(console, lambda: time.sleep(15))], "%")
        show("Baseline: no cluster, PSS", [pss_megabytes(console.processes())], "MB")
        register(console, server, CLUSTERS)
        started = time.monotonic()
        query = "SELECT FROM clusters_cluster WHERE phase = 'Ready' AND node_count = %s"
        eventually(lambda: database.execute(query, [NODES_EACH]).rowcount == CLUSTERS, 1200, max_pause=1)
        show("Until all are followed", [time.monotonic() - started])
        time.sleep(30)
        [before] = database.execute(WRITES).fetchone()
        busy = show("Share of one core, over five minutes", [cpu_percent(console, heartbeats)], "%")
        memory = show("PSS of all processes", [pss_megabytes(console.processes())], "MB")
        show("Open files of the watcher", [psutil.Process(console.pid("watch")).num_fds()], "")
        check_target("Share of one core in %", busy, 25)
        check_target("PSS in MB", memory, 1000)
        check_target("Writes to nodes and clusters", database.execute(WRITES).fetchone()[0] - before, 0)
