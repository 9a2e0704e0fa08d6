"""A pool's conditions, from its nodes."""

from collections.abc import Iterable, Mapping

from console.core.values.conditions import Condition
from nodes.drivers.base import TOO_FEW
from nodes.models import Node, NodePool
from nodes.models.nodes import shortage
from nodes.values.pool_policy import natural_sort_key

SILENT = ("NotReady", "PoweredOff", "Unknown")
LOOK_AGAIN_SECONDS = 15


def updated(pool: NodePool, nodes: list[Node]) -> Condition:
    if blocked := next((node for node in nodes if node.deleted_at and node.is_stuck), None):
        return Condition("Updated", False, "RemovalBlocked", f"{blocked} cannot leave. {blocked.outcome.message}")
    if broken := [node for node in nodes if node.state in ("Failed", *SILENT)]:
        cause = f" {broken[0].note}" if broken[0].halted else ""
        return Condition(
            "Updated", False, "NodesNotReady", f"Not ready: {_listed(node.name for node in broken)}.{cause}"
        )
    if lacking := [node for node in nodes if shortage([node])]:
        message = f"{shortage(lacking)} Waiting: {_listed(node.name for node in lacking)}."
        return Condition("Updated", False, TOO_FEW, message)
    if changing := [node.name for node in nodes if node.deleted_at or not node.is_ready]:
        return Condition("Updated", None, "InProgress", f"Waiting for {_listed(changing)}.")
    return Condition("Updated", True, "Updated", f"{len(nodes)} of {pool.quantity} nodes are ready.")


def up_to_date(pool: NodePool, outdated: Mapping[str, list[str]]) -> Condition:
    if not outdated:
        return Condition("UpToDate", True, "UpToDate", "Every node matches the template.")
    if pool.is_rolling:
        return Condition("UpToDate", None, "InProgress", f"Replacing {_listed(outdated)}.")
    older = f"The template has changed since it made {_listed(outdated)}."
    if not pool.can_resize:
        return Condition("UpToDate", False, "MembershipFixed", f"{older} They stay until the cluster is built.")
    return Condition("UpToDate", False, "AwaitingConsent", f"{older} Nothing is replaced until you approve.")


def _listed(names: Iterable[str]) -> str:
    ordered = sorted(names, key=natural_sort_key)
    return ", ".join(ordered[:10]) + (f" and {len(ordered) - 10} more" if len(ordered) > 10 else "")
