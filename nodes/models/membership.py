"""Validates the removal of etcd and control-plane nodes at write time. The engine checks again against live etcd."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from clusters.models import Cluster
from nodes.values.etcd import policy
from nodes.values.etcd.members import Members, MemberState

from .etcd import EtcdCluster

if TYPE_CHECKING:
    from . import Node

INITIAL_MEMBERS_STAY = "The first etcd and control-plane nodes cannot be removed until the cluster is built."


def control_node_of(node: Any) -> policy.ControlNode:
    is_up = node.kubelet_is_ready and not node.halted and node.power == "on"
    identity = (node.name, node.internal_address, node.etcd, node.control_plane)
    return policy.ControlNode(*identity, MemberState(node.standing), is_up, is_leaving=bool(node.deleted_at))


def planned_members(cluster: Cluster) -> Counter[str]:
    """Return how many nodes the cluster should have in each role."""
    pools = cluster.nodepools.filter(deleted_at=None).values("quantity", *policy.ROLES)
    others = cluster.nodes.filter(pool=None, imported=False, deleted_at=None).values(*policy.ROLES)
    rows: list[Any] = [*pools, *others]
    return Counter({role: sum(row.get("quantity", 1) for row in rows if row[role]) for role in policy.ROLES})


def why_cannot_remove(pool_or_node: Any, going: Sequence[Any], fewer: int) -> str:
    """Return why the nodes `going` cannot be removed, or "". The pool's or node's roles would have `fewer` nodes."""
    cluster = pool_or_node.cluster
    if not (pool_or_node.is_member and cluster.build_started) or cluster.deleted_at:
        return ""
    if not cluster.condition("Provisioned").status and any(node.serves for node in going):
        return INITIAL_MEMBERS_STAY
    planned = planned_members(cluster)
    for role, title in policy.ROLES.items():
        if getattr(pool_or_node, role) and fewer and planned[role] <= fewer:
            return f"The cluster would have no {title} node. Add another first."
    if not going:
        return ""
    nodes = [node for node in cluster.nodes.filter(imported=False) if node.is_member]
    leaving = [control_node_of(node) for node in nodes if node in going or node.deleted_at]
    return policy.why_cannot_leave(leaving, list(map(control_node_of, nodes)), _last_known_members(cluster, nodes))


def _last_known_members(cluster: Cluster, nodes: list[Any]) -> Members:
    etcd_cluster = EtcdCluster.objects.filter(cluster=cluster).first()
    powered_off = {node.internal_address for node in nodes if node.power != "on"}
    members = etcd_cluster.last_members.all if etcd_cluster else ()
    return Members(tuple(replace(m, is_healthy=False) if m.address in powered_off else m for m in members))


def stops_api(down: Collection["Node"], members: Collection["Node"]) -> str:
    """Return why the API is unavailable while these of the `members` are down, or an empty string if it is not."""
    control_planes = [node for node in members if node.control_plane]
    etcd_nodes = [node for node in members if node.etcd]
    if control_planes and all(node in down for node in control_planes):
        return "no other control-plane node is running"
    if etcd_nodes and 2 * sum(node in down for node in etcd_nodes) >= len(etcd_nodes):
        return "etcd has no quorum without it"
    return ""


def outage_warning(node: "Node", until: str) -> str:
    if not node.serves:
        return ""
    members = [other for other in node.cluster.nodes.for_lists().exclude(standing="") if other.serves]
    down = [other for other in members if other == node or not other.kubelet_is_ready or other.power_request == "off"]
    if cause := stops_api(down, members):
        return f"The Kubernetes API of {node.cluster} will be unavailable until {until}: {cause}."
    return ""
