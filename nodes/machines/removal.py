"""The finalizers that delete a node, and that delete the nodes of a pool or a cluster."""

import shutil
from typing import Any

from django.conf import settings
from lightkube.resources import core_v1

from clusters.kube import ownership
from clusters.kube.client import Api, call_api
from clusters.models import Cluster
from console.core.live import publish
from console.core.models import ResourceQuerySet
from console.core.models.resource import STUCK
from console.core.outcomes import Outcome, Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion, writes
from console.core.resource.deletion import Finalizer
from console.core.values.conditions import BLOCKED
from nodes.binaries import pulled
from nodes.drain.reconciler import drain_before_deletion
from nodes.engine.loadbalancer import monitor
from nodes.engine.topology.keys import ClusterKeys
from nodes.models import Node, NodePool
from nodes.pools import batches
from nodes.values.etcd.members import MemberState
from nodes.values.observations import ObservedNode

from . import own_hosts
from .slots import machine_slot


def await_member_removal(node: Node, run: Run) -> None:
    """Wait for the cluster's reconciler to remove the member, since only one member may change at a time."""
    if MemberState(node.standing).may_be_in_etcd and not node.cluster.deleted_at:
        reason = BLOCKED if node.cluster.is_stuck else "InProgress"
        raise Wait(reason, node.cluster.outcome.message or "The cluster is taking it out.", seconds=3)


def drain(node: Node, run: Run) -> None:
    if node.cluster.connection and _is_in_live_cluster(node) and not node.condition("Removed").status:
        drain_before_deletion(node, run)


def remove_machine(node: Node, run: Run) -> None:
    if not _describe_machine(node):
        return
    if node.is_own_host:
        own_hosts.await_engine(node)
        with machine_slot(node):
            own_hosts.clean(node, run)
        return
    driver, machine = node.driver, node.machine
    activity, done, logged = "Removing the machine.", "The machine is gone.", "Removed the machine"
    if driver.lends or driver.may_leave_machine:
        own_hosts.await_engine(node)
    if driver.lends:
        activity, done, logged = "Wiping the host.", "The host is wiped.", "Wiped the host, and gave it back"
    with machine_slot(node), run.step("Removed", activity, done):
        failure = _try_to_clean(node, run) if driver.may_leave_machine else None
        run.call(lambda: driver.remove(machine))
        if failure and _still_exists(node, run):
            remedy = "Bring it back, or force the deletion and wipe it yourself."
            problem = "The driver leaves the machine in place, and it still has the cluster's keys."
            raise Retry("NotCleaned", f"{problem} {failure.message} {remedy}")
    run.log(logged)


def _try_to_clean(node: Node, run: Run) -> Outcome | None:
    """Return the failure, if any. It matters only if the machine still exists after its removal."""
    if node.power == "missing" or not (node.internal_address and node.host_key):
        return None
    hop = node.unverified_hop
    is_set_up = node.condition("Saved").status
    authority = ""
    if is_set_up and node.cluster.provider_secrets:
        authority = ClusterKeys.of(node.cluster).trusted("kubernetes")
    try:
        if run.call(lambda: own_hosts.uninstall(hop, node, authority)):
            run.log("Cleaned the machine")
    except Outcome as outcome:
        return outcome if is_set_up else None
    return None


def _still_exists(node: Node, run: Run) -> bool:
    driver, machine = node.driver, node.machine
    try:
        return run.call(lambda: driver.power(machine)) != "missing"
    except Outcome:  # many drivers return an error for a machine that they have removed
        return False


def _describe_machine(node: Node) -> list[str]:
    """Describe what `remove_machine` still has to remove."""
    if node.condition("Removed").status:
        return []
    if node.host_claimed:
        return [f"Kubernetes and its data on the host {node.address}"]
    return [node.driver.describe(node.machine)] if node.template_snapshot else []


def unregister(node: Node, run: Run) -> None:
    async def remove(api: Api) -> None:
        # A Kubernetes node of the same name on another machine is not this node.
        live = await api.find(core_v1.Node, node.name)
        if live and (
            ownership.is_ours(live) or ObservedNode.of(live).address("InternalIP") in ("", node.internal_address)
        ):
            await api.remove(live)

    connection = node.cluster.connection
    if connection and _is_in_live_cluster(node):
        call_api(run, connection, remove)


def remove_nodes(owner: Cluster | NodePool, run: Run) -> None:
    if isinstance(owner, Cluster):
        _mark_deleted(owner, owner.nodepools.all())
    _mark_deleted(owner, owner.nodes.filter(imported=False))
    nodes = _provisioned(owner)
    if stuck := nodes.filter(STUCK).first():
        raise Wait(BLOCKED, f"{stuck} is stuck. {stuck.outcome.message}", seconds=5)
    if names := list(nodes.values_list("name", flat=True)[:10]):
        raise Wait("Removing", f"Waiting for {', '.join(names)}.", seconds=5)


def _mark_deleted(owner: Cluster | NodePool, parts: ResourceQuerySet[Any]) -> None:
    unmarked = parts.filter(deleted_at=None)
    for batch in batches.within_time_slice(list(unmarked.values_list("pk", flat=True))):
        with publish.batched(), writes.tenant_lock(owner):  # so that none is dropped before it is marked
            for part in unmarked.filter(pk__in=batch).locked():
                deletion.mark(part)
    if left := unmarked.count():
        raise Wait("Removing", f"{left} still have to be marked for deletion.", seconds=0)


def clear_image_cache(cluster: Cluster, run: Run) -> None:
    shutil.rmtree(pulled.folder_of(str(cluster.uid), settings.MOORAGE.cache), ignore_errors=True)


def _provisioned(owner: Cluster | NodePool) -> ResourceQuerySet[Node]:
    return owner.nodes.for_display().for_lists().filter(imported=False)


def _is_in_live_cluster(node: Node) -> bool:
    is_lost = str(node.uid) in (node.cluster.restore or {}).get("lost", ())  # the restore unregisters it
    return bool(node.pod_cidr) and not node.cluster.deleted_at and not is_lost


def _describe_registration(node: Node) -> list[str]:
    return [f"The Kubernetes node {node}, with its pods"] if node.node_name else []


NODE_DELETION_STEPS = [
    Finalizer("Giving up the virtual address", monitor.release_address),
    Finalizer("Leaving etcd and the control plane", await_member_removal),
    Finalizer("Draining", drain),
    Finalizer("Removing the machine", remove_machine, _describe_machine),
    Finalizer("Leaving the cluster", unregister, _describe_registration),
]
#: The finalizer of a pool or a cluster.
REMOVE_NODES = Finalizer(
    "Removing nodes",
    remove_nodes,
    removes=lambda owner: [text for node in _provisioned(owner) for text in _describe_machine(node)],
    loses_data=lambda owner: _provisioned(owner).exists(),
)
CLEAR_IMAGE_CACHE = Finalizer("Clearing the cache", clear_image_cache)
