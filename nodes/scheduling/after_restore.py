"""A restore brings back the labels, annotations and taints that Moorage has removed since the snapshot."""

from clusters.models import Cluster
from console.core.reconcile.run import Run
from console.core.resource import status
from console.core.resource.queue import wake_all
from nodes.values.restore import Restore


def remove_again(cluster: Cluster, run: Run) -> None:
    """They are Moorage's once more, so each node's own run takes them off."""
    restore = Restore.of(cluster)
    if not (restore and (snapshot := cluster.snapshots.filter(pk=restore.snapshot).first())):
        return
    with status.editing(cluster.nodes.exclude(removed_keys={})) as nodes:
        for node in nodes:
            node.own_keys_removed_since(snapshot.taken_at or snapshot.created_at)
        wake_all(cluster.nodes.filter(pk__in=[node.pk for node in nodes]))
