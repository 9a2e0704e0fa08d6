"""Removes the labels, annotations and taints that a restore brought back after Moorage had removed them."""

from clusters.models import Cluster
from console.core.reconcile.run import Run
from console.core.resource import status
from console.core.resource.queue import wake_all
from nodes.values.restore import Restore


def remove_again(cluster: Cluster, run: Run) -> None:
    """Mark the keys removed since the snapshot as owned again, so that each node's reconciler removes them."""
    restore = Restore.of(cluster)
    snapshot = cluster.snapshots.filter(pk=restore.snapshot).first() if restore else None
    if not snapshot:
        return
    with status.editing(cluster.nodes.exclude(removed_keys={})) as nodes:
        for node in nodes:
            node.reclaim_keys_removed_since(snapshot.taken_at or snapshot.created_at)
        wake_all(cluster.nodes.filter(pk__in=[node.pk for node in nodes]))
