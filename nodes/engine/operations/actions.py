"""The actions on an operation, as the API and the pages call them."""

from django.utils import timezone

from console.core.models import Event, User
from console.core.resource import status, writes
from console.core.values.problems import Conflict
from nodes.engine.health.actions import require_host
from nodes.engine.upgrade.record import PAUSED
from nodes.models import Node, Operation
from nodes.values.operations import REBOOT


def reboot(actor: User, node: Node) -> Operation:
    """Asking for one node's reboot is its approval, and means now."""
    with writes.editing(actor, node) as current:
        require_host(current)
        operation = Operation(cluster=current.cluster, action=REBOOT, node_names=[current.name])
        operation.approved_at, operation.starts_now = timezone.now(), True
        Event.record(current, "RebootAsked", "Asked to drain and reboot it", actor=actor)
        return writes.save(actor, operation)


def approve(actor: User, operation: Operation, digest: str = "", *, now: bool = False) -> Operation:
    with writes.editing(actor, operation) as current:
        _require_unfinished(current)
        if not current.stored_plan:
            raise Conflict(f"It has no plan yet. {current.status_message or 'Try again in a moment.'}")
        if digest.lower() not in ("", current.plan.digest):
            raise Conflict("The plan has changed since you looked. Look at the new one first.")
        if current.approved_at and (current.starts_now or not now):
            raise Conflict("It is approved already.")
        status.write(current, approved_at=current.approved_at or timezone.now(), starts_now=now)
        message = f"Approved{', to start now' if now else ''}: {current.description}"
        Event.record(current, "Approved", message, actor=actor)
        writes.resume(current)
    return current


def pause(actor: User, operation: Operation) -> Operation:
    with writes.editing(actor, operation) as current:
        _require_unfinished(current)
        if current.hold or not current.approved_at:
            raise Conflict(f"It is {current.hold.lower()} already." if current.hold else "It has not been approved.")
        status.write(current, hold=PAUSED)
        Event.record(current, "Paused", "Paused the operation", actor=actor)
        writes.resume(current)
    return current


def resume(actor: User, operation: Operation) -> Operation:
    with writes.editing(actor, operation) as current:
        _require_unfinished(current)
        if not current.hold:
            raise Conflict("It is neither paused nor stopped.")
        status.write(current, hold="")
        Event.record(current, "Resumed", "Resumed the operation", actor=actor)
        writes.resume(current)
    return current


def _require_unfinished(operation: Operation) -> None:
    if operation.finished_at or operation.deleted_at:
        raise Conflict("It is being cancelled." if operation.deleted_at else "It has finished.")
