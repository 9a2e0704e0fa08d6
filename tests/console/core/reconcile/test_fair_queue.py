import threading
import uuid

import pytest

from clusters.models import Cluster
from console.core.reconcile import fair_queue
from console.core.reconcile.fair_queue import MAX_FOR_UNREACHABLE, THREADS, UNREACHABLE, FairQueue, Flow, flow_of
from nodes.models import Node, NodeDriver, NodePool
from tests.support.waiting import eventually
from tests.support.world import reconcile_due


def as_flow(flow):
    """Flows that are given as a string all belong to one tenant."""
    return flow if isinstance(flow, Flow) else Flow("tenant", flow)


class Work:
    """Jobs of the label "slow" last until the test ends."""

    def __init__(self):
        self.ending, self.done, self.lost = threading.Event(), [], set()
        self.queue = FairQueue(self, is_unreachable=lambda label, uid: uid in self.lost)

    def __call__(self, label, uid):
        if label == "slow":
            self.ending.wait()
        self.done.append((label, uid))
        assert label != "broken"

    def block(self, flow, count):
        for number in range(count):
            self.queue.add(("slow", f"{flow}-{number}"), as_flow(flow))

    def gets_through(self, flow, label="quick"):
        self.queue.add((label, flow), as_flow(flow))
        return eventually(lambda: (label, flow) in self.done)


@pytest.fixture
def work():
    work = Work()
    yield work
    work.ending.set()
    work.queue.close()


def test_dead_and_slow_clusters_leave_threads_for_a_healthy_one(work):
    work.block(UNREACHABLE, 200)
    for name in ("a", "b", "c"):
        work.block(name, 100)
    assert work.queue.running == {UNREACHABLE: MAX_FOR_UNREACHABLE, as_flow("a"): 9, as_flow("b"): 5, as_flow("c"): 2}
    assert work.gets_through("healthy")


def test_one_cluster_alone_gets_half_its_tenants_threads_and_all_its_work_done_once(work):
    for _ in range(3):
        work.block("a", 100)
    assert work.queue.running == {as_flow("a"): 12}
    assert len(work.queue.waiting) == 100  # the running ones were queued again
    work.ending.set()
    eventually(lambda: not (work.queue.waiting or work.queue.running))
    assert len(work.done) == 100 + 12


def test_a_tenant_with_many_busy_clusters_leaves_threads_for_the_others(work):
    for tenant in ("large", "larger"):
        for number in range(200):
            work.block(Flow(tenant, number), 2)
    assert work.queue.running.total() == 24 + 6
    assert work.gets_through(Flow("small", "healthy"))


def test_more_clusters_than_threads_take_turns(work):
    for number in range(3 * THREADS):
        work.block(Flow(number, "c"), 1)
    assert work.queue.running.total() == THREADS
    work.ending.set()
    eventually(lambda: len(work.done) == 3 * THREADS)


def test_a_clusters_own_run_does_not_wait_behind_all_of_its_nodes(work, monkeypatch):
    monkeypatch.setattr(fair_queue, "THREADS", 1)
    work.block("a", 100)
    work.queue.add(("cluster", "a"), as_flow("a"))
    work.ending.set()
    eventually(lambda: len(work.done) == 101)
    assert work.done.index(("cluster", "a")) == 2


def test_a_waiting_job_moves_when_its_cluster_comes_back(work):
    work.block(UNREACHABLE, 20)
    work.queue.add(("quick", "back"), UNREACHABLE)
    assert work.gets_through("back") and work.done == [("quick", "back")]


def test_a_job_that_waited_moves_when_its_cluster_was_lost_meanwhile(work, monkeypatch):
    monkeypatch.setattr(fair_queue, "RECHECK_AFTER_SECONDS", -1)
    work.lost = {f"c{number}-0" for number in range(3 * THREADS)}
    for number in range(3 * THREADS):
        work.block(f"c{number}", 1)
    assert work.gets_through("healthy")
    eventually(lambda: work.queue.running == {UNREACHABLE: MAX_FOR_UNREACHABLE})
    work.ending.set()
    eventually(lambda: len(work.done) == 3 * THREADS + 1)


def test_a_run_that_crashes_frees_its_thread(work):
    assert work.gets_through("a", "broken")
    eventually(lambda: not work.queue.running)


@pytest.mark.slow
def test_a_row_is_in_the_flow_of_its_cluster(world):
    world.local_cluster()
    reconcile_due(NodePool)
    cluster, node = Cluster.objects.get(), Node.objects.first()
    assert flow_of(Cluster, cluster.pk) == flow_of(Node, node.pk) == Flow(world.tenant.pk, cluster.pk)
    assert (flow_of(NodeDriver, uuid.uuid4()), flow_of(Node, uuid.uuid4())) == ((None, NodeDriver), (None, Node))
    Cluster.objects.update(phase="Unavailable")
    assert flow_of(Node, node.pk) == UNREACHABLE
