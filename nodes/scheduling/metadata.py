"""Keeps a node's own labels, annotations and taints as they are wanted, and leaves all others alone."""

from typing import Any

import msgspec
from lightkube import ApiError
from lightkube.resources import core_v1
from lightkube.types import PatchType

from clusters import post_restore
from clusters.kube.calls import call_api
from clusters.kube.client import Api, status_code
from console.core.outcomes import Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.resource.queue import wake_all
from nodes.models import Node, NodePool, NodeTemplate
from nodes.values.scheduling import metadata

from . import after_restore

TRIES = 5
# A change that is undone at once may reach the mirror as no change at all, and so wake nobody.
CONFIRM_SECONDS = 5


def mend(node: Node, run: Run) -> float | None:
    if not (node.has_wrong_marks and (connection := node.cluster.connection)):
        return None
    wanted = node.wanted_marks
    # Stored first: a key that was set by a worker that then died must still be known as Moorage's.
    run.write(owned_keys=metadata.owning(wanted, node.owned_keys))
    try:
        is_there = call_api(run, connection, lambda api: _write(api, node.name, wanted, node.owned_keys))
    except Retry as retry:
        raise Retry(retry.reason, f"Its labels, annotations and taints cannot be set. {retry.message}") from retry
    if not is_there:
        return None
    run.write(**node.disown_unwanted(wanted))
    return CONFIRM_SECONDS


async def _write(api: Api, name: str, wanted: metadata.Marks, owned: metadata.Owned) -> bool:
    """False if the cluster has no such node."""
    for _ in range(TRIES):
        if (live := await api.find(core_v1.Node, name)) is None:
            return False
        try:
            if patch := metadata.patch(msgspec.to_builtins(live), wanted, owned):
                await api.patch(core_v1.Node, name, patch, patch_type=PatchType.MERGE)
        except ApiError as error:
            if status_code(error) != 409:
                raise
        else:
            return True
    raise Wait("Contended", "Others keep changing the node, so its taints are set a little later.", seconds=1)


def _on_write(obj: NodePool | NodeTemplate, before: NodePool | NodeTemplate | None, **_: Any) -> None:
    fields = obj.MARK_FIELDS if isinstance(obj, NodePool) else ("labels",)
    if before and any(getattr(obj, name) != getattr(before, name) for name in fields):
        wake_all(obj.nodes.filter(deleted_at=None, conditions__contains=[{"type": "Registered", "status": "True"}]))


def connect() -> None:
    post_restore.steps.append(after_restore.remove_again)
    writes.written.connect(_on_write, sender=NodePool)
    writes.written.connect(_on_write, sender=NodeTemplate)
