"""Computes a pool's conditions from its nodes."""

from collections.abc import Iterable, Mapping

from clusters.values.built import AWAITING_WINDOW
from console.core.values.conditions import Condition
from nodes.drivers.base import TOO_FEW_HOSTS
from nodes.models import Node, NodePool
from nodes.models.nodes import host_shortage
from nodes.values.pool_policy import natural_sort_key

UNREADY_PHASES = ("NotReady", "PoweredOff", "Unknown")
RECHECK_SECONDS = 15


def updated(pool: NodePool, nodes: list[Node]) -> Condition:
    if blocked := next((node for node in nodes if node.deleted_at and node.is_stuck), None):
        return Condition("Updated", False, "RemovalBlocked", f"{blocked} cannot be removed. {blocked.outcome.message}")
    if broken := [node for node in nodes if node.state in ("Failed", *UNREADY_PHASES)]:
        cause = f" {broken[0].status_message}" if broken[0].halted else ""
        message = f"Not ready: {_join_names(node.name for node in broken)}.{cause}"
        return Condition("Updated", False, "NodesNotReady", message)
    if without_host := [node for node in nodes if host_shortage([node])]:
        message = f"{host_shortage(without_host)} Waiting: {_join_names(node.name for node in without_host)}."
        return Condition("Updated", False, TOO_FEW_HOSTS, message)
    if changing := [node.name for node in nodes if node.deleted_at or not node.is_ready]:
        return Condition("Updated", None, "InProgress", f"Waiting for {_join_names(changing)}.")
    return Condition("Updated", True, "Updated", f"{len(nodes)} of {pool.quantity} nodes are ready.")


def up_to_date(pool: NodePool, outdated: Mapping[str, list[str]]) -> Condition:
    if not outdated:
        return Condition("UpToDate", True, "UpToDate", "Every node matches the template.")
    if why := pool.why_roll_waits:
        return Condition("UpToDate", None, AWAITING_WINDOW, why)
    if pool.is_rolling:
        return Condition("UpToDate", None, "InProgress", f"Replacing {_join_names(outdated)}.")
    changed = f"The template has changed since it made {_join_names(outdated)}."
    if not pool.can_resize:
        return Condition("UpToDate", False, "MembershipFixed", f"{changed} They stay until the cluster is built.")
    return Condition("UpToDate", False, "AwaitingConsent", f"{changed} Nothing is replaced until you approve.")


def _join_names(names: Iterable[str]) -> str:
    ordered = sorted(names, key=natural_sort_key)
    return ", ".join(ordered[:10]) + (f" and {len(ordered) - 10} more" if len(ordered) > 10 else "")
