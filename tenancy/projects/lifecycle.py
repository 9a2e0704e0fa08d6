"""A project's reconciler, its deletion, and the edits that are made with one click."""

from typing import Any, TypeVar

from console.core.models import Reconciled, User
from console.core.outcomes import Wait
from console.core.reconcile.run import Run
from console.core.resource import deletion, writes
from console.core.values.conditions import BLOCKED, Condition
from console.core.values.problems import Invalid, Problem
from tenancy.models import ChartGroup, ImageNamespace, Namespace, Project
from tenancy.models.base import Lockable
from tenancy.models.networks import ISOLATED, isolation_on
from tenancy.namespaces.reconciler import NAME_TAKEN

L = TypeVar("L", bound=Lockable)
PARTS: tuple[Any, ...] = (ChartGroup, ImageNamespace, Namespace)
MAX_LISTED = 30


def set_lock(actor: User, obj: L, *, locked: bool) -> L:
    with writes.editing(actor, obj) as current:
        current.locked = locked
        return writes.save(actor, current, reason="Locked" if locked else "Unlocked")


def set_role(actor: User, project: Project, name: str, role: str) -> Project:
    """With no role, the person is taken off the project."""
    with writes.editing(actor, project) as current:
        if role not in ("member", "viewer", ""):
            raise Invalid(Problem("role", "Choose member or viewer."))
        name = name.strip().lower()
        current.members = [each for each in current.members if each != name] + [name] * (role == "member")
        current.viewers = [each for each in current.viewers if each != name] + [name] * (role == "viewer")
        return writes.save(actor, current)


def reconcile(project: Project, run: Run) -> None:
    """Its namespaces do the work. The project is Failed while one of them cannot hold it to its limits and people."""
    records = list(project.namespaces.filter(deleted_at=None).only("name", "conditions", "project"))
    ready = Condition("Ready", True, "Active")
    for record in records:
        if (found := record.condition("Ready")).status is False and found.reason not in NAME_TAKEN:
            ready = Condition("Ready", False, found.reason, f"Namespace {record}: {found.message}")
    verdicts = list(isolation_on(project.tenant_id, project.clusters).values()) if project.network_isolation else []
    if verdicts:
        doubts = [each for each in verdicts if not each.status] or verdicts
        doubts.sort(key=lambda each: each.status is None)
        message = " ".join(dict.fromkeys(each.message for each in doubts))
        run.write(ready, Condition(ISOLATED, doubts[0].status, doubts[0].reason, message))
    else:
        run.write(conditions=[each for each in project.conditions if each["type"] != ISOLATED])
        run.write(ready)


def _remove_parts(project: Project, run: Run) -> None:
    parts: list[Reconciled] = [part for model in PARTS for part in model.objects.for_display().filter(project=project)]
    parts += project.children.for_display()
    for part in parts:
        if part.is_only_a_record:
            deletion.drop(part)
        elif not part.deleted_at:
            deletion.mark(part)
    if stuck := next((part for part in parts if part.deleted_at and part.is_stuck), None):
        raise Wait(BLOCKED, f"The {stuck.noun()} {stuck} cannot go. {stuck.note}", seconds=10)
    if parts:
        more = f" and {len(parts) - 1} more" if len(parts) > 1 else ""
        raise Wait("Terminating", f"Waiting for the {parts[0].noun()} {parts[0]}{more}.", seconds=5)


def _held(project: Project, model: Any) -> Any:
    return model.objects.for_display().filter(project__lineage__contains=[project.pk])


def _removed(project: Project) -> list[str]:
    groups = [project.subtree.exclude(pk=project.pk), *(_held(project, model) for model in PARTS)]
    things = []
    for rows in groups:
        for part in rows[:MAX_LISTED]:
            described = [] if isinstance(part, Project) else deletion.removed_with(part)
            things += described or [f"The {part.noun()} {part}" + ", only as a record" * isinstance(part, Namespace)]
        if (more := rows.count() - MAX_LISTED) > 0:
            things.append(f"{more} more {rows.model._meta.verbose_name_plural}")
    return things


FINALIZER = deletion.Finalizer(
    "Removing its parts",
    _remove_parts,
    _removed,
    loses_data=lambda project: any(_held(project, model).exists() for model in PARTS),
)
