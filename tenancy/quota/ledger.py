"""Keeps each project's totals equal to the sum of its parts. Call it under the tenant's lock.

The totals are only for showing: a write is checked against the parts themselves.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterable

from django.db.models import F

from console.core.live import publish

from ..models import Namespace, Project
from . import rules


def recount_allocated(*uids: uuid.UUID | None) -> None:
    changed = []
    for project in Project.objects.for_display().filter(pk__in=uids):
        allocated = rules.spelt_like(project.limits, rules.total(share.limits for share in project.shares()))
        if allocated != project.allocated:
            project.allocated = allocated
            changed.append(project)
    _store(changed, "allocated")


def recount_consumed(uids: Iterable[uuid.UUID | None]) -> None:
    """Of these projects and all above them."""
    lineages = Project.objects.filter(pk__in=uids).values_list("lineage", flat=True)
    affected = {uid for lineage in lineages for uid in lineage}
    parts: dict[uuid.UUID | None, list[rules.Limits]] = defaultdict(list)
    namespaces = Namespace.objects.filter(project__in=affected, deleted_at=None, detached=False).order_by()
    for project_uid, cluster, used in namespaces.values_list("project", "cluster_name", "used"):
        parts[project_uid].append({cluster: used})
    others = Project.objects.filter(parent_project__in=affected, deleted_at=None).exclude(pk__in=affected).order_by()
    for parent_uid, consumed in others.values_list("parent_project", "consumed"):
        parts[parent_uid].append(consumed)
    changed = []
    for project in Project.objects.for_display().filter(pk__in=affected).order_by("-lineage__len"):
        consumed = rules.spelt_like({name: {} for name in project.clusters}, rules.total(parts[project.pk]))
        if not project.deleted_at:
            parts[project.parent_project_id].append(consumed)
        if consumed != project.consumed:
            project.consumed = consumed
            changed.append(project)
    _store(changed, "consumed")


def _store(projects: list[Project], column: str) -> None:
    if projects:
        Project.objects.bulk_update(projects, [column])
        Project.objects.filter(pk__in=[project.pk for project in projects]).update(revision=F("revision") + 1)
        publish.changed(projects, listed=True)
