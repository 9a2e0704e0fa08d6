"""A large pool changes in short transactions, and each node costs the same however many there are."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from console.core.reconcile import loop
from console.core.resource import deletion
from console.core.resource.queue import wake_all
from nodes.machines import owners, slots
from nodes.models import Node, NodePool
from nodes.pools import batches
from tests.support.world import reconcile_due

POOL = "clusters/c/nodepools/web/"
ADVISORY_LOCKS = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"


@pytest.fixture
def admin(world, cloud, monkeypatch):
    monkeypatch.setattr(batches, "SIZE", 3)
    world.admin.create("clusters/", "c", rkeConfig={})
    world.admin.create("clusters/c/nodepools/", "web", nodeTemplateName="small", hostnamePrefix="web", quantity=10)
    return world.admin


@pytest.fixture
def one_batch_a_run(monkeypatch):
    monkeypatch.setattr(batches, "within_time_slice", lambda items, *_: batches.split(items)[:1])


def node_count():
    return Node.objects.filter(deleted_at=None).count()


def counts_after_each_run():
    counts = []
    while pool := NodePool.objects.filter(loop.queue.CLAIMABLE).first():
        loop.reconcile(NodePool, pool.pk)
        counts.append(node_count())
    return list(dict.fromkeys(counts))


@pytest.mark.slow
def test_a_pool_grows_shrinks_and_is_deleted_a_batch_at_a_time(admin, one_batch_a_run):
    assert counts_after_each_run() == [3, 6, 9, 10]
    admin.patch(POOL, quantity=5)
    assert counts_after_each_run() == [7, 5]
    admin.api("DELETE", POOL)
    assert counts_after_each_run() == [2, 0]


def test_a_time_slice_yields_only_one_batch_once_its_time_is_up(monkeypatch):
    assert sum(map(len, batches.within_time_slice(range(35)))) == 35
    monkeypatch.setattr(batches, "TIME_SLICE_SECONDS", 0)
    assert list(batches.within_time_slice(range(35))) == [range(batches.SIZE)]


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_the_tenant_lock_is_released_between_batches_and_an_edit_then_takes_effect(admin, monkeypatch):
    held = []

    def edit_after_the_first(items, *_):
        for batch in batches.split(items):
            yield batch
            held.append(connection.cursor().execute(ADVISORY_LOCKS).fetchone()[0])
            admin.patch(POOL, quantity=4)

    monkeypatch.setattr(batches, "within_time_slice", edit_after_the_first)
    reconcile_due(NodePool)
    assert sorted(Node.objects.values_list("name", flat=True)) == ["web1", "web2", "web3", "web4"]
    assert set(held) == {0}


@pytest.mark.slow
def test_a_node_deleted_between_batches_spares_one_that_was_to_go(admin, monkeypatch):
    reconcile_due(NodePool)
    admin.patch(POOL, quantity=5)

    def delete_after_the_first(items, *_):
        for batch in batches.split(items):
            yield batch
            deletion.mark(Node.objects.get(name="web1"))

    monkeypatch.setattr(batches, "within_time_slice", delete_after_the_first)
    reconcile_due(NodePool)
    kept = Node.objects.filter(deleted_at=None).values_list("name", flat=True)
    assert sorted(kept) == ["web2", "web3", "web4", "web5", "web6"]


@pytest.mark.slow
def test_shrinking_by_many_names_removes_just_those(admin):
    reconcile_due(NodePool)
    answer = admin.api("POST", f"{POOL}shrink/", {"nodes": [f"web{number}" for number in range(1, 9)]})
    reconcile_due(NodePool)
    assert answer.json()["spec"]["quantity"] == 2
    assert sorted(Node.objects.filter(deleted_at=None).values_list("name", flat=True)) == ["web10", "web9"]


@pytest.mark.slow
def test_reconciling_a_settled_pool_makes_the_same_queries_whatever_its_size(admin):
    def queries():
        reconcile_due(NodePool)
        wake_all(NodePool.objects.all())
        with CaptureQueriesContext(connection) as made:
            reconcile_due(NodePool)
        return len(made)

    few = queries()
    admin.patch(POOL, quantity=13)
    assert queries() == few


@pytest.mark.slow
def test_in_a_large_cluster_one_run_of_the_pool_serves_many_changes_of_nodes(admin, monkeypatch):
    reconcile_due(NodePool)
    monkeypatch.setattr(owners, "MAX_NODES_FOR_PROMPT_WAKE", 5)
    monkeypatch.setattr(owners, "WAKE_DELAY_PER_NODE", owners.MAX_WAKE_DELAY)
    deletion.mark(Node.objects.get(name="web1"))
    due_at = NodePool.objects.get().due_at
    deletion.mark(Node.objects.get(name="web2"))
    assert timezone.now() < NodePool.objects.get().due_at == due_at


@pytest.mark.slow
def test_a_freed_slot_wakes_one_queued_node(admin, monkeypatch):
    reconcile_due(NodePool)
    monkeypatch.setattr(slots, "MAX_PER_CLUSTER", 1)
    monkeypatch.setattr(slots, "POLLS_PER_SECOND", 0.01)
    with slots.machine_slot(Node.objects.get(name="web1")):
        reconcile_due(Node)
        assert {node.outcome.reason for node in Node.objects.all()} == {"Queued"}
    assert Node.objects.filter(loop.queue.CLAIMABLE).count() == 1
