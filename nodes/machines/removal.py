"""The steps that delete a node, and the pools and clusters that hold nodes."""

import shutil
from typing import Any

from django.conf import settings
from lightkube.resources import core_v1

from clusters.kube import ownership
from clusters.kube.calls import call_api
from clusters.kube.client import Api
from clusters.models import Cluster
from console.core.live import publish
from console.core.models import ResourceQuerySet
from console.core.models.resource import STUCK
from console.core.outcomes import Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion, writes
from console.core.resource.deletion import Finalizer
from console.core.values.conditions import BLOCKED
from nodes.binaries import pulled
from nodes.drain import passes
from nodes.engine.loadbalancer import holder
from nodes.models import Node, NodePool
from nodes.pools import batches
from nodes.values.observations import ObservedNode
from nodes.values.standing import Standing

from .lifecycle import machine_of, remove_machine


def hand_over(node: Node, run: Run) -> None:
    """The cluster's own run does this, since only one member may change at a time."""
    if Standing(node.standing).may_be_in_etcd and not node.cluster.deleted_at:
        cluster, usual = node.cluster, "The cluster is taking it out."
        raise Wait(BLOCKED if cluster.is_stuck else "InProgress", cluster.outcome.message or usual, seconds=3)


def drain(node: Node, run: Run) -> None:
    if node.cluster.connection and _is_in_live_cluster(node) and not node.condition("Removed").status:
        passes.before_deletion(node, run)


def unregister(node: Node, run: Run) -> None:
    async def remove(api: Api) -> None:
        """A namesake on another machine is not this node."""
        found = await api.find(core_v1.Node, node.name)
        if found and (
            ownership.is_ours(found) or ObservedNode.of(found).address("InternalIP") in ("", node.internal_address)
        ):
            await api.remove(found)

    if (connection := node.cluster.connection) and _is_in_live_cluster(node):
        call_api(run, connection, remove)


def remove_nodes(owner: Cluster | NodePool, run: Run) -> None:
    if isinstance(owner, Cluster):
        _mark_all(owner, owner.nodepools.all())
    _mark_all(owner, owner.nodes.filter(imported=False))
    nodes = _provisioned(owner)
    if stuck := nodes.filter(STUCK).first():
        raise Wait(BLOCKED, f"{stuck} is stuck. {stuck.outcome.message}", seconds=5)
    if names := list(nodes.values_list("name", flat=True)[:10]):
        raise Wait("Removing", f"Waiting for {', '.join(names)}.", seconds=5)


def _mark_all(owner: Cluster | NodePool, parts: ResourceQuerySet[Any]) -> None:
    unmarked = parts.filter(deleted_at=None)
    for batch in batches.for_one_turn(list(unmarked.values_list("pk", flat=True))):
        with publish.together(), writes.exclusively(owner):  # or one could be dropped between being read and marked
            for part in unmarked.filter(pk__in=batch).locked():
                deletion.mark(part)
    if left := unmarked.count():
        raise Wait("Removing", f"{left} have yet to start.", seconds=0)


def forget_images(cluster: Cluster, run: Run) -> None:
    shutil.rmtree(pulled.folder_of(str(cluster.uid), settings.MOORAGE.cache), ignore_errors=True)


def _provisioned(owner: Cluster | NodePool) -> ResourceQuerySet[Node]:
    return owner.nodes.for_display().for_lists().filter(imported=False)


def _is_in_live_cluster(node: Node) -> bool:
    is_given_up = str(node.uid) in (node.cluster.restore or {}).get("lost", ())  # the restore unregisters it
    return bool(node.pod_cidr) and not node.cluster.deleted_at and not is_given_up


def _registration_of(node: Node) -> list[str]:
    return [f"The Kubernetes node {node}, with its pods"] if node.node_name else []


NODE_DELETION_STEPS = [
    Finalizer("Giving up the virtual address", holder.release_address),
    Finalizer("Leaving etcd and the control plane", hand_over),
    Finalizer("Draining", drain),
    Finalizer("Removing the machine", remove_machine, machine_of),
    Finalizer("Leaving the cluster", unregister, _registration_of),
]
#: For a pool or a cluster.
REMOVE_NODES = Finalizer(
    "Removing nodes",
    remove_nodes,
    removes=lambda owner: [text for node in _provisioned(owner) for text in machine_of(node)],
    loses_data=lambda owner: _provisioned(owner).exists(),
)
CLEAR_IMAGE_CACHE = Finalizer("Clearing the cache", forget_images)
