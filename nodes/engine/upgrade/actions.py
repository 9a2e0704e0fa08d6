"""The actions on a plan, as the API and the pages call them."""

from asgiref.sync import async_to_sync
from django.utils import timezone

from clusters.models import Cluster
from clusters.values.built import ANY_PLAN
from console.core.models import Event, User
from console.core.resource import status, writes
from console.core.values.problems import Conflict

from .preview import Preview
from .record import PAUSED, Plan, Rollout


def require_built(cluster: Cluster) -> None:
    if not cluster.uses_engine:
        raise Conflict("This is only for clusters that Moorage builds.")
    if cluster.deleted_at or cluster.custody:
        raise Conflict("The cluster is being deleted." if cluster.deleted_at else "This console no longer manages it.")
    if not cluster.is_built:
        raise Conflict("The cluster is not built yet.")


def preview(cluster: Cluster) -> Preview | None:
    """Return None if the cluster is not built or not managed here, since a change then disrupts nothing."""
    return Preview.of(cluster) if cluster.is_built and cluster.setups and not cluster.custody else None


def dry_run_plan(current_preview: Preview | None) -> Plan:
    return async_to_sync(current_preview.dry_run)() if current_preview else Plan()


def approval_notice(cluster: Cluster, *, has_given_digest: bool = False) -> str:
    """Return a warning for a saved write that will not reach the hosts by itself. It makes no network call."""
    current_preview = None if cluster.deleted_at else preview(cluster)
    if not (current_preview and current_preview.plan.steps):
        return ""
    plan = current_preview.plan
    is_any = cluster.approved_plan == ANY_PLAN
    digest = plan.with_digest(cluster.uid, cluster.rollouts_ended).digest
    is_approved = (
        (is_any and not plan.needs_own_approval)
        or set(plan.facts) <= set(Rollout.of(cluster).approved)
        or digest == (cluster.approved_digest if is_any else cluster.approved_plan)
        # The digest of a plan also covers its blockers and NetworkPolicies, which only the live cluster can report.
        or ((plan.drains or plan.starts_policies) and has_given_digest and not is_any)
    )
    if not is_approved:
        changes = "; ".join(plan.changes[:3])
        return f"The cluster '{cluster}' has a plan that waits for approval on its page, or with approve/: {changes}."
    if cluster.hold == PAUSED:
        return f"The plan of the cluster '{cluster}' is paused, and waits for resume/."
    window = cluster.rke.maintenance_window
    if window and not Rollout.of(cluster).starts_now and (why := window.why_closed(timezone.now())):
        return f"The plan of the cluster '{cluster}' is approved. {why}"
    return ""


def approve(actor: User, cluster: Cluster, digest: str = "", *, now: bool = False) -> Cluster:
    writes.require_change(actor, cluster)
    require_built(cluster)
    plan = dry_run_plan(preview(cluster))
    if not plan.steps:
        raise Conflict("There is nothing to approve: the hosts run what is wanted.")
    with writes.editing(actor, cluster) as current:
        is_current = digest.lower() in ("", plan.digest) and current.generation == cluster.generation
        if is_current:
            status.write(current, hold="", approved_digest=plan.digest, now_digest=plan.digest if now else "")
            current.approved_plan = ANY_PLAN if current.approved_plan == ANY_PLAN else plan.digest
            current = writes.save(actor, current, reason="Approved the plan")
            if now and current.rke.maintenance_window:
                Event.record(current, "StartedNow", "Told the plan to ignore the maintenance window", actor=actor)
        writes.resume(current)  # either way, so that its page shows the plan as it is now
    if not is_current:
        raise Conflict("The plan has changed since you looked. Look at the new one first.")
    return current


def pause(actor: User, cluster: Cluster) -> Cluster:
    with writes.editing(actor, cluster) as current:
        if not current.rollout or current.hold:
            raise Conflict(f"It is {current.hold.lower()} already." if current.hold else "No plan is under way.")
        status.write(current, hold=PAUSED)
        Event.record(current, "Paused", "Paused the plan", actor=actor)
        writes.resume(current)
    return current


def resume(actor: User, cluster: Cluster) -> Cluster:
    with writes.editing(actor, cluster) as current:
        if not current.hold:
            raise Conflict("No plan is paused or stopped.")
        status.write(current, hold="")
        Event.record(current, "Resumed", "Resumed the plan", actor=actor)
        writes.resume(current)
    return current
