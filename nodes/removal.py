"""The steps that delete a node, and the pools and clusters that hold nodes."""

import asyncio
import time

from lightkube import ApiError
from lightkube.core.generic_client import ALL_NS
from lightkube.resources import core_v1
from lightkube.types import PatchType

from clusters.calls import call_api
from clusters.client import Api, status_code
from clusters.models import Cluster
from console.core import deletion
from console.core.conditions import BLOCKED, Condition
from console.core.deletion import Finalizer
from console.core.models import ResourceQuerySet
from console.core.reconcile.outcomes import Retry, Wait
from console.core.reconcile.run import Run

from .lifecycle import machine_of, remove_machine
from .models import Node, NodePool

POD_EXIT_SECONDS = 40


def stop_pods(node: Node, run: Run) -> None:
    """Delete the node's pods, so that their owners replace them now and not a minute after it has gone."""
    connection = node.cluster.connection
    if not (connection and _is_in_live_cluster(node)) or node.condition("Removed").status:
        return

    async def stop(api: Api) -> None:
        try:
            await api.patch(core_v1.Node, node.name, {"spec": {"unschedulable": True}}, patch_type=PatchType.MERGE)
        except ApiError as error:
            if status_code(error) != 404:
                raise
        for namespace, name in await _pods_on(api, node):
            await api.discard(core_v1.Pod, name, namespace)
        deadline = time.monotonic() + (POD_EXIT_SECONDS if node.is_ready else 0)
        while time.monotonic() < deadline and await _pods_on(api, node):
            await asyncio.sleep(0.3)

    run.write(Condition("Removed", None, "InProgress", "Stopping its pods."))
    try:
        call_api(run, connection, stop)
    except Retry as retry:
        if not node.attempts:
            raise
        # A broken control plane must not keep a machine running, which force would then abandon.
        run.log(f"Its pods could not be stopped first. {retry.message}", error=True)


def unregister(node: Node, run: Run) -> None:
    if (connection := node.cluster.connection) and _is_in_live_cluster(node):
        call_api(run, connection, lambda api: api.discard(core_v1.Node, node.name))


def remove_nodes(owner: Cluster | NodePool, run: Run) -> None:
    if isinstance(owner, Cluster):
        for pool in owner.nodepools.for_display().filter(deleted_at=None):
            deletion.mark(pool)
    nodes = list(_provisioned(owner))
    for node in nodes:
        deletion.mark(node)
    if stuck := next((node for node in nodes if node.deleted_at and node.outcome.status is False), None):
        raise Wait(BLOCKED, f"{stuck} is stuck. {stuck.outcome.message}", seconds=5)
    if nodes:
        raise Wait("Removing", f"Waiting for {', '.join(node.name for node in nodes[:10])}.", seconds=5)


def _provisioned(owner: Cluster | NodePool) -> ResourceQuerySet[Node]:
    return owner.nodes.for_display().filter(imported=False)


def _is_in_live_cluster(node: Node) -> bool:
    return bool(node.pod_cidr) and not node.cluster.deleted_at


async def _pods_on(api: Api, node: Node) -> list[tuple[str, str]]:
    """Those that would not come straight back, as a DaemonSet's and the kubelet's own would."""
    return [
        (str(meta.namespace), str(meta.name))
        async for pod in api.list(core_v1.Pod, namespace=ALL_NS, fields={"spec.nodeName": node.name})
        if (meta := pod.metadata)
        and not any(owner.kind in ("DaemonSet", "Node") for owner in meta.ownerReferences or [])
    ]


def _registration_of(node: Node) -> list[str]:
    return [f"The Kubernetes node {node}, with its pods"] if node.node_name else []


def connect() -> None:
    deletion.add_finalizer(Node, Finalizer("Stopping its pods", stop_pods, lambda node: []))
    deletion.add_finalizer(Node, Finalizer("Removing the machine", remove_machine, machine_of))
    deletion.add_finalizer(Node, Finalizer("Leaving the cluster", unregister, _registration_of))
    for owner in (NodePool, Cluster):
        machines = Finalizer(
            "Removing nodes",
            remove_nodes,
            removes=lambda owner: [text for node in _provisioned(owner) for text in machine_of(node)],
            loses_data=lambda owner: _provisioned(owner).exists(),
        )
        deletion.add_finalizer(owner, machines)
