"""Moves kube-proxy from kubeadm's DaemonSet to Moorage's unit, one node at a time, and back."""

import copy
from typing import Any

import msgspec
from lightkube.resources.apps_v1 import DaemonSet
from lightkube.resources.core_v1 import Node, Pod
from lightkube.types import PatchType

from clusters.kube.client import Api, call_api
from clusters.models import Cluster
from console.core.reconcile.run import Run

NAMESPACE, NAME = "kube-system", "kube-proxy"
#: The DaemonSet keeps off a node that has this label.
LABEL = "moorage.io/runs-kube-proxy"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


async def read_spec(api: Api, uid: str) -> dict[str, Any] | None:
    """Return the parts of the DaemonSet that `keep_off_labelled_nodes` changes."""
    live = await _find(api, uid)
    if not live:
        return None
    spec = msgspec.to_builtins(live.spec)
    return {"updateStrategy": spec["updateStrategy"], "affinity": spec["template"]["spec"].get("affinity", {})}


async def keep_off_labelled_nodes(api: Api, uid: str, spec: dict[str, Any]) -> None:
    affinity = copy.deepcopy(spec["affinity"])
    required = affinity.setdefault("nodeAffinity", {}).setdefault(REQUIRED, {"nodeSelectorTerms": [{}]})
    for term in required["nodeSelectorTerms"]:
        term.setdefault("matchExpressions", []).append({"key": LABEL, "operator": "DoesNotExist"})
    # OnDelete, or the new template would restart kube-proxy on every node.
    await put_spec(api, uid, {"updateStrategy": {"type": "OnDelete"}, "affinity": affinity})


async def put_spec(api: Api, uid: str, spec: dict[str, Any]) -> None:
    if await _find(api, uid):
        patch = [
            {"op": "add", "path": "/spec/updateStrategy", "value": spec["updateStrategy"]},
            {"op": "add", "path": "/spec/template/spec/affinity", "value": spec["affinity"] or None},
        ]
        await api.patch(DaemonSet, NAME, patch, namespace=NAMESPACE, patch_type=PatchType.JSON)


async def label(api: Api, node: str, *, is_moorages: bool) -> None:
    if await api.find(Node, node):
        patch = {"metadata": {"labels": {LABEL: "true" if is_moorages else None}}}
        await api.patch(Node, node, patch, patch_type=PatchType.MERGE)


async def pods_on(api: Api, uid: str, node: str) -> list[Any]:
    pods: list[Any] = [pod async for pod in api.list(Pod, namespace=NAMESPACE, fields={"spec.nodeName": node})]
    return [pod for pod in pods if any(owner.uid == uid for owner in pod.metadata.ownerReferences or ())]


async def delete(api: Api, uid: str) -> None:
    if live := await _find(api, uid):
        await api.remove(live)


def delete_after_restore(cluster: Cluster, run: Run) -> None:
    """A post-restore hook, since the snapshot may be from before the takeover."""
    if (uid := cluster.inherited.proxy_daemon_set) and cluster.connection:
        call_api(run, cluster.connection, lambda api: delete(api, uid))


async def _find(api: Api, uid: str) -> Any:
    live = await api.find(DaemonSet, NAME, NAMESPACE) if uid else None
    return live if live and live.metadata.uid == uid else None
