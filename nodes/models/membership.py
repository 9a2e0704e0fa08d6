"""The rules for taking etcd and control-plane nodes out of a built cluster. The engine checks again, live."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from clusters.models import Cluster
from nodes.values.etcd import policy
from nodes.values.etcd.members import Members
from nodes.values.standing import Standing

from .etcd import EtcdCluster

FOUNDERS_STAY = "The first etcd and control-plane nodes cannot be removed until the cluster is built."


def seat_of(node: Any) -> policy.Seat:
    is_up = node.kubelet_is_ready and not node.halted and node.power == "on"
    place = (node.name, node.internal_address, node.etcd, node.control_plane)
    return policy.Seat(*place, Standing(node.standing), is_up, bool(node.deleted_at))


def planned_members(cluster: Cluster) -> Counter[str]:
    """By role, how many nodes the cluster is to have."""
    pools = cluster.nodepools.filter(deleted_at=None).values("quantity", *policy.ROLES)
    others = cluster.nodes.filter(pool=None, imported=False, deleted_at=None).values(*policy.ROLES)
    holders: list[Any] = [*pools, *others]
    return Counter({role: sum(each[role] * each.get("quantity", 1) for each in holders) for role in policy.ROLES})


def obstacle(holder: Any, going: Sequence[Any], fewer: int) -> str:
    """Why these nodes of a pool, or this one node, cannot go, leaving the cluster `fewer` of their roles."""
    cluster = holder.cluster
    if not (holder.is_member and cluster.build_started) or cluster.deleted_at:
        return ""
    if not cluster.condition("Provisioned").status and any(node.serves for node in going):
        return FOUNDERS_STAY
    planned = planned_members(cluster)
    for role, title in policy.ROLES.items():
        if getattr(holder, role) and fewer and planned[role] <= fewer:
            return f"The cluster would have no {title} node. Add another first."
    nodes = [node for node in cluster.nodes.filter(imported=False) if node.is_member]
    leaving = [seat_of(node) for node in nodes if node in going or node.deleted_at]
    return policy.obstacle(leaving, [seat_of(node) for node in nodes], _as_last_seen(cluster, nodes)) if going else ""


def _as_last_seen(cluster: Cluster, nodes: list[Any]) -> Members:
    record = EtcdCluster.objects.filter(cluster=cluster).first()
    powerless = {node.internal_address for node in nodes if node.power != "on"}
    members = record.found.all if record else ()
    return Members(tuple(replace(each, is_healthy=False) if each.address in powerless else each for each in members))
