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
