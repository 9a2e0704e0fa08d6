from console.core.reconcile import loop
from console.core.resource import queue
from nodes.models import Node
from tests.support.imported_cluster import ImportedCluster


def test_the_first_resync_of_an_imported_node_writes_nothing(world):
    ImportedCluster(world).report("a")
    node = Node.objects.get()
    queue.wake(node)
    loop.reconcile(Node, node.pk)
    resynced = Node.objects.get()
    assert (resynced.revision, resynced.due_at) == (node.revision, None)


def test_only_the_imported_nodes_that_moorage_has_changed_are_resynced(world):
    cluster = ImportedCluster(world)
    for name in "ab":
        cluster.report(name)
    Node.objects.update(due_at=None)
    Node.objects.filter(name="b").update(owned_keys={"labels": ["team"]})
    for part in range(queue.RESYNC_PARTS):
        queue.resync(part)
    assert [node.name for node in Node.objects.exclude(due_at=None)] == ["b"]
