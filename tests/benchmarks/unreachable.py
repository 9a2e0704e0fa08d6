"""A healthy cluster gains two local hosts, alone and beside 200 clusters whose API server never answers."""

import signal
import sys
import time
from statistics import mean

from nodes.drivers.local import privilege
from tests.support.api_server import ApiServer
from tests.support.console import CONTROL, Console
from tests.support.waiting import eventually

from .report import check_target, show
from .watching import register

DEAD = 200
MAX_RATIO = 1.5


def measure(runs):
    if obstacle := privilege.why_unavailable():
        sys.exit(obstacle)
    with Console(quiet=True) as console, console.start().database() as database:

        def until(table, phase, count):
            query = f"SELECT FROM {table} WHERE phase LIKE %s"
            eventually(lambda: time.sleep(0.1) or database.execute(query, [phase]).rowcount == count, 900)

        def scale_up():
            started = time.monotonic()
            console.patch("clusters/well/nodepools/web/", quantity=2)
            until("nodes_node", "Ready", 3)
            taken = time.monotonic() - started
            console.patch("clusters/well/nodepools/web/", quantity=0)
            until("nodes_node", "%", 1)
            return taken

        console.add_cluster("well", {"control": {**CONTROL, "worker": True}, "web": {"quantity": 0}})
        console.until_nodes_ready("well", "control-1")
        scale_up()  # the first one shares the cores with the new cluster's add-ons, which would flatter the ratio
        alone = [scale_up() for _ in range(runs)]
        with ApiServer(console.folder) as server:
            register(console, server, DEAD)
            until("clusters_cluster", "Ready", DEAD + 1)
            server.process.send_signal(signal.SIGSTOP)
            # Each gets a namespace, which cannot be made.
            console.create("projects/", "p", clusters={f"c{number}": {} for number in range(DEAD)})
            for number in range(DEAD):
                console.create("projects/p/namespaces/", f"n{number}", clusterName=f"c{number}")
            until("clusters_cluster", "Unavailable", DEAD)
            beside = [scale_up() for _ in range(runs)]
    baseline = show("Baseline: two more nodes Ready, from the request", alone)
    median = show(f"The same beside {DEAD} unreachable clusters", beside)
    check_target("Median over the baseline's", median / baseline, MAX_RATIO)
    # A median would hide the first run, which meets the worker while it records the outages.
    print(f"  The first of those took {beside[0]:.1f} s; the means are {mean(alone):.1f} and {mean(beside):.1f} s")
    check_target("Mean over the baseline's", mean(beside) / mean(alone), MAX_RATIO)
