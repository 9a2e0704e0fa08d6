"""Which nodes a lower quantity removes, for the pages that ask first."""

from nodes.models import Node, NodePool
from nodes.values import pool_policy


def leaving(pool: NodePool, quantity: int) -> list[Node]:
    """As the pool would choose them now."""
    nodes = {node.name: node for node in pool.read_nodes() if not node.deleted_at}
    replaced = pool.outdated_nodes if pool.is_rolling else {}
    members = [
        pool_policy.Member(name, node.is_ready, node.created_at, name in replaced) for name, node in nodes.items()
    ]
    return [nodes[name] for name in pool_policy.plan(pool.hostname_prefix, quantity, members, nodes).remove]


def of_edit(old: NodePool, new: NodePool) -> list[str]:
    if new.quantity >= old.quantity:
        return []
    return [_described(node) for node in leaving(old, new.quantity)]


def _described(node: Node) -> str:
    pods = str(node.requested.get("pods", "0"))
    running = "" if pods == "0" else ", which runs 1 pod" if pods == "1" else f", which runs {pods} pods"
    return f"the node {node} and its machine{running}"
