"""A project's reconciler and finalizer, and the lock action."""

from typing import Any, TypeVar

from console.core.models import Reconciled, User
from console.core.outcomes import Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion, writes
from console.core.values.conditions import BLOCKED, Condition
from tenancy.models import ChartGroup, ImageNamespace, Namespace, Project
from tenancy.models.base import Lockable
from tenancy.models.networks import ISOLATED, isolation_by_cluster
from tenancy.namespaces.reconciler import NAME_TAKEN

L = TypeVar("L", bound=Lockable)
PARTS: tuple[Any, ...] = (ChartGroup, ImageNamespace, Namespace)
MAX_LISTED = 30


def set_lock(actor: User, obj: L, *, locked: bool) -> L:
    with writes.editing(actor, obj) as current:
        current.locked = locked
        return writes.save(actor, current, reason="Locked" if locked else "Unlocked")


def reconcile(project: Project, run: Run) -> None:
    """Sums up the project's namespaces, which do the work. The project is Failed while one of them is."""
    records = list(project.namespaces.filter(deleted_at=None).only("name", "conditions", "project"))
    ready = Condition("Ready", True, "Active")
    for record in records:
        namespace_ready = record.condition("Ready")
        if namespace_ready.status is False and namespace_ready.reason not in NAME_TAKEN:
            ready = Condition("Ready", False, namespace_ready.reason, f"Namespace {record}: {namespace_ready.message}")
    isolation = isolation_by_cluster(project.tenant_id, project.clusters) if project.network_isolation else {}
    if isolation:
        # Report the clusters that may not enforce it, if there are any, with False ahead of Unknown.
        reported = [condition for condition in isolation.values() if not condition.status] or list(isolation.values())
        reported.sort(key=lambda condition: condition.status is None)
        message = " ".join(dict.fromkeys(condition.message for condition in reported))
        run.write(ready, Condition(ISOLATED, reported[0].status, reported[0].reason, message))
    else:
        run.write(conditions=[stored for stored in project.conditions if stored["type"] != ISOLATED])
        run.write(ready)


def _remove_parts(project: Project, run: Run) -> None:
    parts: list[Reconciled] = [part for model in PARTS for part in model.objects.for_display().filter(project=project)]
    parts += project.children.for_display()
    for part in parts:
        if part.is_unmanaged:
            deletion.drop(part)
        elif not part.deleted_at:
            deletion.mark(part)
    if stuck := next((part for part in parts if part.deleted_at and part.is_stuck), None):
        raise Wait(BLOCKED, f"The {stuck.noun()} {stuck} cannot be deleted. {stuck.status_message}", seconds=10)
    if parts:
        more = f" and {len(parts) - 1} more" if len(parts) > 1 else ""
        raise Wait("Terminating", f"Waiting for the {parts[0].noun()} {parts[0]}{more}.", seconds=5)


def _describe_removal(project: Project) -> list[str]:
    groups = [project.subtree.exclude(pk=project.pk), *(project.in_subtree(model) for model in PARTS)]
    lines = []
    for rows in groups:
        for part in rows[:MAX_LISTED]:
            described = [] if isinstance(part, Project) else deletion.removed_with(part)
            suffix = ", only as a record" if isinstance(part, Namespace) else ""
            lines += described or [f"The {part.noun()} {part}{suffix}"]
        more = rows.count() - MAX_LISTED
        if more > 0:
            lines.append(f"{more} more {rows.model._meta.verbose_name_plural}")
    return lines


FINALIZER = deletion.Finalizer(
    "Removing its parts",
    _remove_parts,
    _describe_removal,
    loses_data=lambda project: any(project.in_subtree(model).exists() for model in PARTS),
)
