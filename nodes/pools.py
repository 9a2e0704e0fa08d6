"""Keeps each pool at its quantity."""

from console.core import deletion, writes
from console.core.conditions import Condition
from console.core.problems import Invalid
from console.core.reconcile.outcomes import Failed
from console.core.reconcile.run import Run

from . import pool_policy
from .models import Node, NodePool


def reconcile(pool: NodePool, run: Run) -> None:
    with writes.editing(None, pool) as current:
        if current.deleted_at or current.cluster.deleted_at:
            return
        _resize(current)
    nodes = list(pool.nodes.all())
    staying = [node for node in nodes if not node.deleted_at]
    run.write(_updated(current, nodes), ready_count=sum(node.is_ready for node in staying))


def _resize(pool: NodePool) -> None:
    # Locked in the watcher's order, since removing several would otherwise lock them in the plan's.
    rows = pool.nodes.for_display().locked()
    nodes = {node.name: node for node in rows.filter(deleted_at=None)}
    members = [pool_policy.Member(node.name, node.is_ready, node.created_at) for node in nodes.values()]
    taken = set(pool.cluster.nodes.values_list("name", flat=True))
    plan = pool_policy.plan(pool.hostname_prefix, pool.quantity, members, taken)
    roles = {"etcd": pool.etcd, "control_plane": pool.control_plane, "worker": pool.worker}
    for name in plan.create:
        try:
            writes.save(None, Node(cluster=pool.cluster, pool=pool, template=pool.template, name=name, **roles))
        except Invalid as invalid:
            raise Failed("NodeRefused", f"The node {name} cannot be added. {invalid}") from None
    for name in plan.remove:
        deletion.mark(nodes[name])


def _updated(pool: NodePool, nodes: list[Node]) -> Condition:
    broken = [node.name for node in nodes if node.state in ("Failed", "NotReady", "PoweredOff", "Unknown")]
    changing = [node.name for node in nodes if node.deleted_at or not node.is_ready]
    if broken:
        return Condition("Updated", False, "NodesNotReady", f"Not ready: {', '.join(broken[:10])}.")
    if changing:
        return Condition("Updated", None, "InProgress", f"Waiting for {', '.join(changing[:10])}.")
    return Condition("Updated", True, "Updated", f"{len(nodes)} of {pool.quantity} nodes are ready.")
