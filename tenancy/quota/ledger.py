"""Recounts each project's allocated and consumed totals. Call these functions under the tenant's lock.

The totals are only for display: a write is validated against the sub-projects and namespaces themselves.
"""

import json
import uuid
from collections import defaultdict
from collections.abc import Iterable

from django.db import connection

from console.core.db import batching
from console.core.live import publish
from tenancy.models import Namespace, Project
from tenancy.values import quota_rules


def allocate(project: Project, limits: quota_rules.Limits) -> None:
    """Counts the share of a new sub-project or namespace. A batch recounts each project once, at its end."""
    project.count_new_share(limits)
    batching.defer(_recount_each, project)


def _recount_each(projects: list[Project]) -> None:
    recount_allocated(*projects)


def recount_allocated(*projects: Project | None) -> None:
    distinct = [project for project in dict.fromkeys(projects) if project]
    for project in distinct:
        project.allocated = quota_rules.formatted_total(share.limits for share in project.shares())
    _store(distinct, "allocated")


def recount_consumed(uids: Iterable[uuid.UUID | None]) -> None:
    """Recounts these projects and all projects above them."""
    lineages = Project.objects.filter(pk__in=[uid for uid in uids if uid]).values_list("lineage", flat=True)
    affected = {uid for lineage in lineages for uid in lineage}
    parts: dict[uuid.UUID | None, list[quota_rules.Limits]] = defaultdict(list)
    namespaces = Namespace.objects.filter(project__in=affected, deleted_at=None, detached=False).order_by()
    for project_uid, cluster, used in namespaces.values_list("project", "cluster_name", "used"):
        parts[project_uid].append({cluster: used})
    others = Project.objects.filter(parent_project__in=affected, deleted_at=None).exclude(pk__in=affected).order_by()
    for parent_uid, consumed in others.values_list("parent_project", "consumed"):
        parts[parent_uid].append(consumed)
    changed = []
    for project in Project.objects.for_display().filter(pk__in=affected).order_by("-lineage__len"):
        consumed = quota_rules.formatted_total(parts[project.pk])
        if not project.deleted_at:
            parts[project.parent_project_id].append(consumed)
        if consumed != project.consumed:
            project.consumed = consumed
            changed.append(project)
    _store(changed, "consumed")


def _store(projects: list[Project], column: str) -> None:
    if not projects:
        return
    values = [(json.dumps(getattr(project, column)), project.pk) for project in projects]
    with connection.cursor() as cursor:  # bulk_update is several times slower
        cursor.executemany(f"UPDATE tenancy_project SET {column} = %s WHERE uid = %s", values)
    publish.changed(projects, listed=True)
