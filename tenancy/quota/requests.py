"""The answers to a quota request."""

from django.core.exceptions import PermissionDenied
from django.utils import timezone

from console.core.models import Event, User
from console.core.resource import status, writes
from console.core.values.problems import Conflict, Invalid, Problem
from tenancy.models import Project, QuotaRequest
from tenancy.models.quota_requests import APPROVED, DECLINED, MAX_TEXT_LENGTH


def approve(actor: User, request: QuotaRequest, comment: str = "") -> QuotaRequest:
    """Raise the project's limits, by the same rules as an edit of them."""
    with writes.editing(actor, request) as current:
        _require_decidable(actor, current, comment)
        project = writes.locked(actor, current.project)
        if obstacle := why_not_grantable(current, project):
            raise Conflict(obstacle)
        project.clusters = project.clusters | {current.cluster_name: {"hard": current.raised_limits(project)}}
        try:
            writes.save(actor, project, reason=f"Approved {current}")
        except Invalid as invalid:
            raise Conflict(str(invalid)) from None
        return _decide(actor, current, APPROVED, comment)


def decline(actor: User, request: QuotaRequest, comment: str = "") -> QuotaRequest:
    with writes.editing(actor, request) as current:
        _require_decidable(actor, current, comment)
        return _decide(actor, current, DECLINED, comment)


def why_not_grantable(request: QuotaRequest, project: Project) -> str:
    if request.cluster_name not in project.clusters:
        return f"The project no longer has the cluster {request.cluster_name}."
    if parent := project.parent_project:
        wanted = project.limits | {request.cluster_name: request.raised_limits(project)}
        if violations := parent.violations(wanted, without=project.pk):
            return f"{violations[0].message} Free some of it, or ask for more for '{parent}' first."
    return ""


def _require_decidable(actor: User, request: QuotaRequest, comment: str) -> None:
    if not request.can_be_decided_by(actor):
        raise PermissionDenied("Only an administrator, or an owner or member of a project above it, can answer this.")
    if request.decision:
        raise Conflict(f"{request.decided_by} has {request.decision.lower()} it already.")
    if len(comment) > MAX_TEXT_LENGTH:
        raise Invalid(Problem("comment", f"Use at most {MAX_TEXT_LENGTH:,} characters."))


def _decide(actor: User, request: QuotaRequest, decision: str, comment: str) -> QuotaRequest:
    comment = comment.strip()
    status.write(request, decision=decision, decided_by=actor.name, decided_at=timezone.now(), comment=comment)
    Event.record(request, decision, f"{decision} {request.summary}. {comment}".strip(), actor=actor)
    return request
