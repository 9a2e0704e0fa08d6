"""Keeps the labels, annotations and taints that Moorage owns on a node as desired, and leaves all others alone."""

import msgspec
from lightkube import ApiError
from lightkube.resources import core_v1
from lightkube.types import PatchType

from clusters.kube.client import Api, call_api, status_code
from clusters.models import Cluster
from console.core.outcomes import Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource import status
from console.core.resource.queue import wake_all
from nodes.models import Node, NodePool, NodeTemplate
from nodes.values.restore import Restore
from nodes.values.scheduling import metadata

MAX_ATTEMPTS = 5
# A change that someone undoes at once may reach the mirror as no change, which would wake nobody.
RECHECK_SECONDS = 5


def reconcile_metadata(node: Node, run: Run) -> float | None:
    connection = node.cluster.connection if node.has_metadata_drift else None
    if not connection:
        return None
    desired = node.desired_metadata
    # Store ownership first, so that a key is still known as Moorage's if the worker dies after setting it.
    run.write(owned_keys=metadata.owned_keys(desired, node.owned_keys))
    try:
        exists = call_api(run, connection, lambda api: _patch_node(api, node.name, desired, node.owned_keys))
    except Retry as retry:
        raise Retry(retry.reason, f"Its labels, annotations and taints cannot be set. {retry.message}") from retry
    if not exists:
        return None
    run.write(**node.ownership_columns(desired))
    return RECHECK_SECONDS


async def _patch_node(api: Api, name: str, desired: metadata.NodeMetadata, owned: metadata.Owned) -> bool:
    """Return False if the cluster has no such node."""
    for _ in range(MAX_ATTEMPTS):
        live = await api.find(core_v1.Node, name)
        if live is None:
            return False
        try:
            if patch := metadata.patch(msgspec.to_builtins(live), desired, owned):
                await api.patch(core_v1.Node, name, patch, patch_type=PatchType.MERGE)
        except ApiError as error:
            if status_code(error) != 409:
                raise
        else:
            return True
    raise Wait("Contended", "Other clients keep changing the node, so its taints will be set shortly.", seconds=1)


def wake_nodes_if_changed(obj: NodePool | NodeTemplate, before: NodePool | NodeTemplate | None) -> None:
    """Wake the registered nodes of a pool or a template when an edit changes what they inherit."""
    fields = obj.NODE_METADATA_FIELDS if isinstance(obj, NodePool) else ("labels",)
    if before and any(getattr(obj, name) != getattr(before, name) for name in fields):
        wake_all(obj.nodes.filter(deleted_at=None, conditions__contains=[{"type": "Registered", "status": "True"}]))


def remove_restored_metadata(cluster: Cluster, run: Run) -> None:
    """Mark the keys removed since the snapshot as owned again, so that each node's reconciler removes them."""
    restore = Restore.of(cluster)
    snapshot = cluster.snapshots.filter(pk=restore.snapshot).first() if restore else None
    if not snapshot:
        return
    with status.editing(cluster.nodes.exclude(removed_keys={})) as nodes:
        for node in nodes:
            node.reclaim_keys_removed_since(snapshot.taken_at or snapshot.created_at)
        wake_all(cluster.nodes.filter(pk__in=[node.pk for node in nodes]))
