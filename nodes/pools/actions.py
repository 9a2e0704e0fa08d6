"""What people, and the autoscaler, ask of a pool."""

from collections.abc import Collection

from asgiref.sync import async_to_sync

from console.core.models import Event, User
from console.core.resource import deletion, status, writes
from console.core.resource.queue import wake
from console.core.values.problems import Conflict, Invalid, Problem
from nodes.models import NodePool, membership

from . import batches
from .replacement import Replacement


def shrink(actor: User | None, pool: NodePool, names: Collection[str]) -> NodePool:
    """Remove these nodes, and lower the quantity by as many. Asking again changes nothing."""
    if actor:
        writes.require_change(actor, pool)
    known = dict(pool.nodes.values_list("name", "deleted_at"))
    gone = Event.objects.filter(parent_uid=pool.cluster_id, subject_kind="Node", reason="Deleted")
    if unknown := sorted(set(names) - known.keys() - set(gone.values_list("subject_name", flat=True))):
        raise Invalid(Problem("nodes", f"The pool has no node named '{unknown[0][:80]}'."))
    staying = sorted(name for name in set(names) & known.keys() if not known[name])
    if pool.is_member or not staying:  # whether members may go is judged for all of them together
        return _shrink(actor, pool, staying)
    if len(staying) > batches.SIZE and pool.nodes.filter(deleted_at=None).count() - len(staying) < (
        pool.min_quantity or 0
    ):
        raise Conflict(f"The pool scales between {pool.min_quantity} and {pool.max_quantity} nodes.")
    for batch in batches.split(staying):
        pool = _shrink(actor, pool, batch)
    return pool


def _shrink(actor: User | None, pool: NodePool, names: Collection[str]) -> NodePool:
    with writes.exclusively(pool):
        chosen = list(pool.nodes.for_display().locked().filter(name__in=names, deleted_at=None))
        current = writes.locked(actor, pool)
        if not chosen:
            return current
        _require_resizable(current)
        if obstacle := membership.obstacle(current, chosen, 0):
            raise Conflict(obstacle)
        # A quantity that was lowered a moment ago is not lowered twice for the same node.
        staying = current.nodes.filter(deleted_at=None).count()
        surplus = 0 if current.is_rolling else max(0, staying - current.quantity)
        current.quantity = max(0, current.quantity - max(0, len(chosen) - surplus))
        try:
            current = writes.save(actor, current)
        except Invalid as invalid:
            raise Conflict(str(invalid)) from None
        for node in chosen:
            deletion.mark(node, actor)
    return current


def approve(actor: User, pool: NodePool, digest: str = "", plan_digest: str = "") -> NodePool:
    """Consent to replacing the outdated nodes. It covers the template as it is now, and no later change.

    With `plan_digest`, it also covers no pod or budget in the way but those that the plan named.
    """
    writes.require_change(actor, pool)
    plan = async_to_sync(Replacement.of(pool).rehearsed)() if plan_digest else None
    if plan and plan.nodes and plan.digest != plan_digest:
        wake(pool)
        raise Conflict("The plan has changed since you looked. Look at the new one first.")
    with writes.editing(actor, pool) as current:
        digest = digest or (pool.template.digest if plan else "")
        if digest not in ("", current.template.digest):
            raise Conflict("The template has changed again since you looked. Look at the new differences first.")
        _require_resizable(current)
        differences = current.template.comparer()
        if not (outdated := [node.name for node in current.read_nodes() if not node.deleted_at and differences(node)]):
            raise Conflict("Every node already matches the template.")
        status.write(current, approved_digest=current.template.digest, approved_blockers=plan and plan.keys)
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
        raise Conflict("The pool is being deleted." if pool.deleted_at else membership.FOUNDERS_STAY)
