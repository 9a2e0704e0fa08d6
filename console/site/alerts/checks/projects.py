"""Checks of projects, their network isolation and their quotas."""

from collections.abc import Iterator
from dataclasses import replace

from django.db.models import Q

from console.core.values.conditions import BLOCKED
from console.site.alerts.findings import RETRY_DELAY, Alert, Finding
from console.site.queries import defer_slow
from tenancy.models import Namespace, Project, QuotaRequest
from tenancy.models.networks import ISOLATED
from tenancy.projects import usage
from tenancy.values import amounts

from .scan import Scan

NOT_ISOLATED = Alert("NotIsolated", "is not isolated", "Edit the project", "edit", aspect="isolation")
MAYBE_NOT_ISOLATED = replace(NOT_ISOLATED, predicate="may not be isolated")
# It has a delay because a rolling update briefly uses more.
QUOTA_NEARLY_FULL = Alert(
    "QuotaNearlyFull", "has nearly used up its quota", "Raise the quota", "edit", aspect="quota", delay=RETRY_DELAY
)
QUOTA_FULL = replace(QUOTA_NEARLY_FULL, predicate="has used up its quota")
QUOTA_REQUESTED = Alert("QuotaRequested", "waits for an answer", "Review it", aspect="approval")
# The two differ, so that usage which hovers around one threshold is not raised again and again.
QUOTA_RAISE_PERCENT = 90
QUOTA_CLEAR_PERCENT = 85


def check_projects(scan: Scan) -> Iterator[Finding]:
    for project, failure in scan.stuck_or_matching(Project):
        if failure:  # a blocked project waits for one of its parts, which has its own finding
            yield failure.muted_if(project.outcome.reason == BLOCKED)


def check_isolation(scan: Scan) -> Iterator[Finding]:
    for project in defer_slow(Project.objects.filter(network_isolation=True, deleted_at=None)):
        isolated = project.condition(ISOLATED)
        if isolated.reason and not isolated.status:
            yield Finding(MAYBE_NOT_ISOLATED if isolated.status is None else NOT_ISOLATED, project, isolated.message)


def check_quota_requests(scan: Scan) -> Iterator[Finding]:
    for request in QuotaRequest.objects.for_display().filter(decision=""):
        yield Finding(QUOTA_REQUESTED, request, f"{request.requested_by} asks for {request.summary}: {request.reason}")


def check_quotas(scan: Scan) -> Iterator[Finding]:
    """Checks only namespaces, since a project cannot be nearly full unless one of its namespaces is."""
    rows = Namespace.objects.filter(~Q(used={}), deleted_at=None, detached=False).order_by()
    uids = [uid for uid, hard, used in rows.values_list("pk", "hard", "used") if _is_above_clear_level(hard, used)]
    for namespace in defer_slow(rows.filter(pk__in=uids), "hard", "used"):
        lines = usage.of_namespace(namespace)
        is_full = any(_has_reached(100, line.consumed, line.limit) for line in lines)
        nearly_full = [
            f"{line.title}: {line.shown['consumed']} of {line.shown['limit']}"
            for line in lines
            if _has_reached(QUOTA_RAISE_PERCENT, line.consumed, line.limit)
        ]
        alert = QUOTA_FULL if is_full else QUOTA_NEARLY_FULL
        yield Finding(alert, namespace, f"{'; '.join(nearly_full)} in use.", is_muted=not nearly_full)


def _is_above_clear_level(hard: amounts.Hard, used: amounts.Hard) -> bool:
    consumed, limits = amounts.by_key(used), amounts.by_key(hard)
    return any(_has_reached(QUOTA_CLEAR_PERCENT, consumed.get(key, 0), limit) for key, limit in limits.items())


def _has_reached(percent: int, consumed: int, limit: int | None) -> bool:
    """A limit of zero forbids the resource, and never counts as full."""
    return bool(limit and 100 * consumed >= percent * limit)
