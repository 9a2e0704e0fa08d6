"""The actions on a fleet update, as the API, the pages and the admin call them."""

from django.core.exceptions import PermissionDenied

from clusters.models import Cluster
from console.core.models import Event, User
from console.core.resource import status, writes
from console.core.values.problems import Conflict
from nodes.engine.upgrade.record import PAUSED
from nodes.models import FleetUpdate


def approve(actor: User, update: FleetUpdate, digest: str = "") -> FleetUpdate:
    with writes.editing(actor, update) as current:
        _require_unfinished(current)
        plan = current.plan
        if not current.has_plan:
            raise Conflict(f"It has no plan yet. {current.outcome.message or 'Try again in a moment.'}")
        if digest.lower() not in ("", plan.digest):
            raise Conflict("The plan has changed since you looked. Look at the new one first.")
        if current.approved_digest == plan.digest:
            raise Conflict("It is approved already.")
        if refused := plan.in_state("Refused"):
            raise Conflict(f"{refused[0].name} cannot take it. {refused[0].note} Fix that, or select other clusters.")
        if not plan.wave_count:
            raise Conflict("There is nothing to approve: no selected cluster needs it.")
        _require_rights(actor, current)
        _require_no_overlap(current)
        status.write(current, approved_digest=plan.digest, acting_user=actor)
        message = f"Approved for {len(plan.unfinished)} clusters: {current.description}"
        Event.record(current, "Approved", message, actor=actor)
        writes.resume(current)
    return current


def pause(actor: User, update: FleetUpdate) -> FleetUpdate:
    with writes.editing(actor, update) as current:
        _require_unfinished(current)
        if current.hold or not current.approved_digest:
            raise Conflict(f"It is {current.hold.lower()} already." if current.hold else "It has not been approved.")
        status.write(current, hold=PAUSED)
        Event.record(current, "Paused", "Paused the update", actor=actor)
        writes.resume(current)
    return current


def resume(actor: User, update: FleetUpdate, *, skip_failed: bool = False) -> FleetUpdate:
    with writes.editing(actor, update) as current:
        _require_unfinished(current)
        if not current.hold:
            raise Conflict("It is neither paused nor stopped.")
        failed = [target.name for target in current.plan.in_state("Failed")]
        if skip_failed and not failed:
            raise Conflict("No cluster has failed, so there is none to skip.")
        _require_rights(actor, current)
        status.write(current, hold="", skips_failed=skip_failed, acting_user=actor)
        without = f", without {', '.join(failed)}" if skip_failed else ""
        Event.record(current, "Resumed", f"Resumed the update{without}", actor=actor)
        writes.resume(current)
    return current


def _require_unfinished(update: FleetUpdate) -> None:
    if update.finished_at:
        raise Conflict("It has finished.")


def _require_rights(actor: User, update: FleetUpdate) -> None:
    clusters = Cluster.objects.filter(pk__in=[target.uid for target in update.plan.unfinished])
    if other := clusters.exclude(pk__in=clusters.for_user(actor, "change").values("pk")).first():
        raise PermissionDenied(f"Only {other.required_role('change', actor)} can change the cluster '{other}'.")


def _require_no_overlap(update: FleetUpdate) -> None:
    own = {target.uid for target in update.plan.unfinished}
    running = FleetUpdate.objects.filter(tenant=update.tenant_id, finished_at=None).exclude(approved_digest="")
    for other in running.exclude(pk=update.pk):
        if shared := next((target for target in other.plan.unfinished if target.uid in own), None):
            raise Conflict(f"The fleet update {other} has yet to finish {shared.name}. Let it end, or cancel it.")
