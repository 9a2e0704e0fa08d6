"""The actions on a takeover, as the API and the pages call them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import PermissionDenied

from clusters.models import Cluster
from console.core.live import publish
from console.core.models import Event, User
from console.core.resource import status, writes
from console.core.values.problems import Conflict, Invalid, Problem
from nodes.models import Takeover
from nodes.values import takeover as phases

from . import request

NOT_STARTED = "The cluster has no takeover. Start one first."
#: What a takeover is doing, for the refusal of what does not fit.
STATES = {
    phases.INSPECTING: "It is still being inspected.",
    phases.BLOCKED: "Its report has blockers. Remove them, and inspect again.",
    phases.AWAITING_APPROVAL: "It has not been approved, and no host has been changed.",
    phases.CONVERTING: "Its hosts are being converted.",
    phases.CONVERTED: "Its hosts are converted. Finish it, or roll it back.",
    phases.ROLLING_BACK: "It is being rolled back.",
    phases.ROLLED_BACK: "It was rolled back. Inspect again to start anew.",
    phases.FINISHING: "It is being finished, and can no longer be rolled back.",
    phases.FINISHED: "It is finished.",
}


def start(actor: User, cluster: Cluster, given: dict[str, Any]) -> Takeover:
    """With nothing given, inspect again with what was given before."""
    with writes.editing(actor, cluster) as current:
        if not actor.is_staff:
            raise PermissionDenied(
                "Only an administrator can start a takeover, since it may use the tenant's SSH keys."
            )
        require_imported(current)
        takeover = Takeover.of(current) or Takeover(cluster=current)
        if not takeover.is_untouched:
            raise Conflict(STATES[takeover.phase])
        if given or not takeover.request:
            takeover.request = request.read(current, given).model_dump_json(by_alias=True)
            takeover.trusted = actor.is_superuser
        takeover.phase, takeover.generation = phases.INSPECTING, takeover.generation + 1
        takeover.stored_report, takeover.stored_steps = {}, []
        takeover.digest = takeover.record = takeover.activity = ""
        takeover.save()
        _announce(actor, current, "TakeoverStarted", "Asked to inspect it for a takeover")
    return takeover


def require_imported(cluster: Cluster) -> None:
    if cluster.provider_name != Cluster.IMPORTED:
        cause = "It is finished." if cluster.inherited.origin else "Only an imported cluster can be taken over."
        raise Conflict(cause)
    if cluster.deleted_at or cluster.duplicate_of:
        raise Conflict(cluster.status_message or "The cluster is being detached.")
    if not cluster.identity:
        raise Conflict("Moorage has not reached the cluster yet, or may not read its namespace kube-system.")


def approve(actor: User, cluster: Cluster, digest: str = "", *, fence: bool = False) -> Takeover:
    with _editing(actor, cluster, phases.AWAITING_APPROVAL) as (current, takeover):
        require_imported(current)
        if digest.lower() not in ("", takeover.digest):
            raise Conflict("The report has changed since you looked. Look at the new one first.")
        if takeover.report.warning and not fence:
            raise Invalid(Problem("fence", f"{takeover.report.warning} Set this to go ahead."))
        _enter(takeover, phases.CONVERTING, takeover.stored_steps)
        status.write(current, is_being_taken_over=True)
        _announce(actor, current, "TakeoverApproved", f"Approved its takeover from {takeover.report.origin}")
    return takeover


def resume(actor: User, cluster: Cluster) -> Takeover:
    with _editing(actor, cluster, *phases.WORKING) as (current, takeover):
        if not takeover.failure:
            raise Conflict("It has not stopped.")
        _enter(takeover, takeover.phase, takeover.stored_steps)
        _announce(actor, current, "TakeoverResumed", "Resumed its takeover")
    return takeover


def roll_back(actor: User, cluster: Cluster, *, force: bool = False) -> Takeover:
    if force:
        return _force(actor, cluster, phases.ROLLING_BACK)
    with _editing(actor, cluster, phases.CONVERTING, phases.CONVERTED) as (current, takeover):
        _enter(takeover, phases.ROLLING_BACK, [])
        _announce(actor, current, "RollbackAsked", "Asked to roll its takeover back")
    return takeover


def finish(actor: User, cluster: Cluster, *, force: bool = False) -> Takeover:
    if force:
        return _force(actor, cluster, phases.FINISHING)
    with _editing(actor, cluster, phases.CONVERTED) as (current, takeover):
        _enter(takeover, phases.FINISHING, [])
        _announce(actor, current, "FinishAsked", "Asked to finish its takeover")
    return takeover


def _force(actor: User, cluster: Cluster, phase: str) -> Takeover:
    with _editing(actor, cluster, *phases.PHASES) as (current, takeover):
        if takeover.phase != phase or not takeover.is_stuck:
            raise Conflict("Force is for a rollback or a finish that is stuck. Ask without it first.")
        takeover.store(is_forced=True)
        _enter(takeover, phase, takeover.stored_steps)
        _announce(actor, current, "TakeoverForced", "Told its takeover to leave out the steps that fail")
    return takeover


def discard(actor: User, cluster: Cluster) -> None:
    """Forget the SSH keys, and all that the inspection read."""
    with _editing(actor, cluster, *phases.UNTOUCHED) as (current, takeover):
        takeover.delete()
        _announce(actor, current, "TakeoverDiscarded", "Discarded its takeover")


@contextmanager
def _editing(actor: User, cluster: Cluster, *allowed: str) -> Iterator[tuple[Cluster, Takeover]]:
    with writes.editing(actor, cluster) as current:
        takeover = Takeover.of(current)
        if takeover is None or takeover.phase not in allowed:
            raise Conflict(STATES[takeover.phase] if takeover else NOT_STARTED)
        yield current, takeover


def _enter(takeover: Takeover, phase: str, steps: list[Any]) -> None:
    takeover.store(phase=phase, stored_steps=steps, failure="", activity="", generation=takeover.generation + 1)


def _announce(actor: User, cluster: Cluster, reason: str, message: str) -> None:
    Event.record(cluster, reason, message, actor=actor)
    writes.resume(cluster)
    publish.refresh_page(cluster)
