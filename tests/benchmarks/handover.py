"""Two watchers share 50 clusters, which are one real API server. The leader is lost just as a node changes."""

import itertools
import signal
import time

from tests.support.api_server import ApiServer
from tests.support.kubelets import as_kubelets
from tests.support.replicated import Replicated
from tests.support.waiting import eventually

from .report import check_target, show, timed
from .watching import register

CLUSTERS = 50


def measure(runs):
    with Replicated(quiet=True) as console, ApiServer(console.folder) as server, console.start().database() as database:
        readiness = itertools.cycle((True, False))

        def change():
            is_ready = next(readiness)
            as_kubelets(server, lambda kubelets: kubelets.report(0, is_ready))
            query, phase = "SELECT FROM nodes_node WHERE phase = %s", "Ready" if is_ready else "NotReady"
            eventually(lambda: database.execute(query, [phase]).rowcount == CLUSTERS, 120)

        def lose_the_leader(signal_number):
            leader, started = console.leader(), time.monotonic()
            console.replicas[leader].send_signal(signal_number)
            change()
            eventually(lambda: console.leader() != leader)
            seconds = time.monotonic() - started
            console.kill(leader)
            console.launch(leader)
            console.until_all_are_up()
            time.sleep(5)  # for the new watcher to take its share of the clusters
            return seconds

        as_kubelets(server, lambda kubelets: kubelets.register([0]))
        register(console, server, CLUSTERS)
        change()
        show("Baseline: a change, until every cluster has it", [timed(change) for _ in range(runs)])
        for fault, number in (("killed", signal.SIGKILL), ("paused", signal.SIGSTOP)):
            seconds = [lose_the_leader(number) for _ in range(runs)]
            show(f"The same, and a new leader, when the old one is {fault}", seconds)
            check_target("The longest, in seconds", max(seconds), 15)
