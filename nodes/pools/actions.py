"""The actions that users and the autoscaler take on a pool, and what they would remove."""

from collections.abc import Collection

from asgiref.sync import async_to_sync
from django.template.defaultfilters import pluralize

from console.core.models import Event, User
from console.core.resource import deletion, status, writes
from console.core.resource.queue import wake
from console.core.values.problems import Conflict, Invalid, Problem
from nodes.models import Node, NodePool, membership
from nodes.values import pool_policy
from nodes.values.pool_policy import Member

from . import batches
from .roll_plan import RollPlan


def shrink(actor: User | None, pool: NodePool, names: Collection[str]) -> NodePool:
    """Remove these nodes, and lower the quantity by as many. It is safe to repeat."""
    if actor:
        writes.require_change(actor, pool)
    deleted_at = dict(pool.nodes.values_list("name", "deleted_at"))
    deletions = Event.objects.filter(parent_uid=pool.cluster_id, subject_kind="Node", reason="Deleted")
    if unknown := sorted(set(names) - deleted_at.keys() - set(deletions.values_list("subject_name", flat=True))):
        raise Invalid(Problem("nodes", f"The pool has no node named '{unknown[0][:80]}'."))
    to_remove = sorted(name for name in set(names) & deleted_at.keys() if not deleted_at[name])
    if pool.is_member or not to_remove:  # etcd and control-plane nodes are checked together
        return _shrink(actor, pool, to_remove)
    remaining = pool.nodes.filter(deleted_at=None).count() - len(to_remove)
    if len(to_remove) > batches.SIZE and remaining < (pool.min_quantity or 0):  # refuse before the first batch
        raise Conflict(f"The pool scales between {pool.min_quantity} and {pool.max_quantity} nodes.")
    for batch in batches.split(to_remove):
        pool = _shrink(actor, pool, batch)
    return pool


def _shrink(actor: User | None, pool: NodePool, names: Collection[str]) -> NodePool:
    with writes.tenant_lock(pool):
        chosen = list(pool.nodes.for_display().locked().filter(name__in=names, deleted_at=None))
        current = writes.locked(actor, pool)
        if not chosen:
            return current
        _require_resizable(current)
        if obstacle := membership.why_cannot_remove(current, chosen, 0):
            raise Conflict(obstacle)
        # A quantity that was lowered a moment ago is not lowered twice for the same node.
        node_count = current.nodes.filter(deleted_at=None).count()
        surplus = 0 if current.is_rolling else max(0, node_count - current.quantity)
        current.quantity = max(0, current.quantity - max(0, len(chosen) - surplus))
        try:
            current = writes.save(actor, current)
        except Invalid as invalid:
            raise Conflict(str(invalid)) from None
        for node in chosen:
            deletion.mark(node, actor)
    return current


def approve(actor: User, pool: NodePool, digest: str = "", plan_digest: str = "", *, now: bool = False) -> NodePool:
    """Approve replacing the outdated nodes. This covers the template as it is now, and no later change.

    With `plan_digest`, it covers only the blockers that the plan listed.
    """
    writes.require_change(actor, pool)
    plan = async_to_sync(RollPlan.of(pool).with_blockers)() if plan_digest else None
    if plan and plan.nodes and plan.digest != plan_digest:
        wake(pool)
        raise Conflict("The plan has changed since you looked. Look at the new one first.")
    with writes.editing(actor, pool) as current:
        digest = digest or (pool.template.digest if plan else "")
        if digest not in ("", current.template.digest):
            raise Conflict("The template has changed again since you looked. Look at the new differences first.")
        _require_resizable(current)
        differences = current.template.diff_function()
        outdated = [node.name for node in current.read_nodes() if not node.deleted_at and differences(node)]
        if not outdated:
            raise Conflict("Every node already matches the template.")
        blockers = plan.blocker_keys if plan else None
        status.write(current, approved_digest=current.template.digest, approved_blockers=blockers, rolls_now=now)
        Event.record(current, "RollApproved", f"Approved replacing {', '.join(outdated[:10])}", actor=actor)
        writes.resume(current)
    return current


def withdraw(actor: User, pool: NodePool) -> NodePool:
    with writes.editing(actor, pool) as current:
        if not current.approved_digest:
            raise Conflict("No nodes are being replaced.")
        status.write(current, approved_digest="")
        Event.record(current, "RollStopped", "Stopped replacing nodes", actor=actor)
        wake(current)
    return current


def _require_resizable(pool: NodePool) -> None:
    if not pool.can_resize:
        raise Conflict("The pool is being deleted." if pool.deleted_at else membership.INITIAL_MEMBERS_STAY)


def nodes_to_remove(pool: NodePool, quantity: int) -> list[Node]:
    """Return the nodes that the pool would remove now, if it had this quantity."""
    nodes = {node.name: node for node in pool.read_nodes() if not node.deleted_at}
    replaced = pool.outdated_nodes if pool.is_rolling else {}
    members = [Member(name, node.is_ready, node.created_at, name in replaced) for name, node in nodes.items()]
    return [nodes[name] for name in pool_policy.plan(pool.hostname_prefix, quantity, members, nodes).remove]


def losses_of_edit(old: NodePool, new: NodePool) -> list[str]:
    """Describe what a lower quantity destroys, for the forms that ask for confirmation."""
    if new.quantity >= old.quantity:
        return []
    return [_describe_loss(node) for node in nodes_to_remove(old, new.quantity)]


def losses_of_deletion(pool: NodePool) -> list[str]:
    return [_describe_loss(node) for node in nodes_to_remove(pool, 0)]


def _describe_loss(node: Node) -> str:
    pods = str(node.requested.get("pods", "0"))
    running = "" if pods == "0" else f", which runs {pods} pod{pluralize(pods)}"
    return f"the node {node} and its machine{running}"
