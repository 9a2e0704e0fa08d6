"""Deletion: a row is marked, a worker runs its finalizers, and then the row is dropped."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import models
from django.dispatch import Signal
from django.utils import timezone

from console.core.models import Event, LogLine, Reconciled, Resource, User
from console.core.values.problems import Conflict

from . import changes, frozen, writes

MAX_NAMED = 10
FORCE_GRACE_PERIOD = timedelta(minutes=2)

#: Sent with `obj` and `actor` just before the row is dropped, to clean up references that are no foreign keys.
dropping = Signal()


@dataclass(frozen=True)
class Finalizer:
    """One step of deleting an object, run by a worker before the object's row is dropped.

    Every attempt starts again from the first step, so a step must be safe to repeat. While it cannot finish, it raises
    `Wait`, `Retry` or `Failed`, and the object's page shows its title with the reason. List a model's steps in one call
    of `register`.
    """

    title: str
    #: Called with the object and its reconciler's `Run`.
    act: Callable[[Any, Any], None]
    #: What the step removes, which is also what a forced deletion leaves behind.
    removes: Callable[[Any], list[str]] = lambda obj: []
    #: Whether people should type the object's name first.
    loses_data: Callable[[Any], bool] = lambda obj: False


_finalizers: dict[type[Resource], list[Finalizer]] = {}


def register(model: type[Reconciled], steps: list[Finalizer]) -> None:
    """Set all the steps that delete an object of this model, in the order in which they run."""
    if model in _finalizers:
        raise ImproperlyConfigured(f"{model.__name__} already has its deletion steps. Add to that list.")
    _finalizers[model] = steps


def finalizers_of(obj: Resource) -> list[Finalizer]:
    return [] if obj.is_unmanaged else _finalizers.get(type(obj), [])


def removed_with(obj: Resource) -> list[str]:
    return [description for finalizer in finalizers_of(obj) for description in finalizer.removes(obj)]


def loses_data(obj: Resource) -> bool:
    return obj.is_unmanaged or any(finalizer.loses_data(obj) for finalizer in finalizers_of(obj))


def check(actor: User | None, obj: Resource) -> None:
    """Raise Conflict if the object cannot be deleted now."""
    if actor:
        frozen.refuse(obj, "change")
    obj.admit_deletion(actor)
    dependants = []
    for relation in obj._meta.get_fields(include_hidden=True):
        if isinstance(relation, models.ManyToOneRel) and relation.on_delete is models.PROTECT:
            for row in relation.field.model._default_manager.filter(**{relation.field.name: obj})[: MAX_NAMED + 1]:
                if isinstance(row, Resource):
                    prefix = f"{row.parent}/" if row.parent else ""
                    dependants.append(f"{row.noun()} {prefix}{row.name}")
    if dependants:
        more = ", and more" if len(dependants) > MAX_NAMED else ""
        raise Conflict(f"The {obj.noun()} '{obj.name}' is in use by {', '.join(dependants[:MAX_NAMED])}{more}.")


def delete(actor: User | None, obj: Resource) -> Resource | None:
    """Start a deletion. Returns the marked object while its finalizers run, or None if it is gone already."""
    with writes.editing(actor, obj) as current:
        if not current.deleted_at:
            check(actor, current)
        if not isinstance(current, Reconciled) or not finalizers_of(current):
            drop(current, actor)
            return None
        return mark(current, actor)


def mark(obj: Reconciled, actor: User | None = None) -> Reconciled:
    """Start a deletion without any check, as when the object's owner is being deleted."""
    with writes.editing(None, obj) as current:
        if not current.deleted_at:
            current.deleted_at = timezone.now()
            current.resource_version += 1
            current.generation += 1
            writes.store(current, "deleted_at", "resource_version", "generation")
            Event.record(current, "Deleting", "Deletion started", actor=actor, changes=[])
            writes.resume(current)
            writes.announce(current)
    return current


def check_force(obj: Resource, actor: User | None = None) -> None:
    obj.admit_force(actor)
    if not (isinstance(obj, Reconciled) and obj.deleted_at):
        raise Conflict("Force is for a deletion that is stuck. Delete without it first.")
    if not obj.is_stuck and timezone.now() - obj.deleted_at < FORCE_GRACE_PERIOD:
        raise Conflict("The deletion is under way. It can be forced once a step fails, or after two minutes.")


def force(actor: User | None, obj: Resource) -> list[str]:
    """Skip a deletion's remaining steps, and return what they would have removed."""
    with writes.editing(actor, obj) as current:
        check_force(current, actor)
        leftovers = removed_with(current)
        message = f"Forced. Left behind: {'; '.join(leftovers) or 'nothing'}."
        Event.record(current, "Forced", message, actor=actor, warning=True)
        drop(current, actor)
    return leftovers


def drop(obj: Resource, actor: User | None = None) -> None:
    """Delete the row at once, without checks or finalizers."""
    with writes.tenant_lock(obj):
        differences = changes.between(obj, None, (*obj.spec_fields, *writes.METADATA_FIELDS))
        Event.record(obj, "Deleted", "Deleted", actor=actor, changes=differences)
        writes.announce(obj, listed=True)
        dropping.send(type(obj), obj=obj, actor=actor)
        LogLine.objects.filter(subject_uid=obj.pk).delete()
        type(obj).objects.filter(pk=obj.pk).delete()
