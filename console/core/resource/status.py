"""Writes status. The reconciler and the watcher both do, so each write merges into a locked row."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from django.apps import apps
from django.db import transaction
from django.dispatch import Signal

from console.core.db import bulk
from console.core.live import publish
from console.core.models import Event, Resource, ResourceQuerySet
from console.core.values.conditions import RECONCILED, Condition, find, merge

from .durable import Durable

R = TypeVar("R", bound=Resource)

#: Sent after the commit with `objects`, the rows of one model whose phase changed. Delivery is at least once.
phases_changed = Signal()
#: Sent inside the transaction with `changes`: rows of one model, each with the columns that were written.
columns_changed = Signal()


@contextmanager
def editing(rows: ResourceQuerySet[R], *, in_bulk: bool = False) -> Iterator[list[R]]:
    """Lock rows and yield them, then save and publish those that the block changed.

    Assign a new value to a column: a change in place is not detected. `in_bulk` bypasses the model's `save`.
    """
    with transaction.atomic():
        current = list(rows.for_display().locked())
        before = [copy.copy(row) for row in current]
        yield current
        _save_changes(list(zip(before, current, strict=True)), in_bulk)


def assign(obj: Resource, *conditions: Condition, **fields: Any) -> None:
    """Set conditions and columns on the instance only, as inside `editing`."""
    obj.conditions = merge(obj.conditions, conditions)
    for name, value in fields.items():
        setattr(obj, name, value)


def write(obj: Resource, *conditions: Condition, **fields: Any) -> None:
    """Set conditions and columns, both on the row and on `obj`."""
    assign(obj, *conditions, **fields)
    with editing(type(obj).objects.filter(pk=obj.pk)) as rows:
        for row in rows:
            assign(row, *conditions, **fields)
            obj.conditions = row.conditions


def _save_changes(pairs: Sequence[tuple[Resource, Resource]], in_bulk: bool) -> None:
    changes: list[tuple[Resource, list[str]]] = []
    events: list[Event] = []
    columns = [field.attname for field in pairs[0][0]._meta.concrete_fields] if pairs else []
    for old, new in pairs:
        new.phase = new.state
        if fields := [name for name in columns if getattr(old, name) != getattr(new, name)]:
            new.revision += 1
            changes.append((new, [*fields, "revision"]))
            events += _transition_events(old, new)
    if not changes:
        return
    if in_bulk:
        bulk.update(changes)
    else:
        for obj, fields in changes:
            obj.save(update_fields=fields)
    Event.store(events)
    columns_changed.send(type(pairs[0][0]), changes=changes)
    publish.changed([obj for obj, _ in changes])
    if transitioned := [new for old, new in pairs if old.phase != new.phase]:
        model, uids = type(transitioned[0]), [str(obj.pk) for obj in transitioned]
        _phases.after_commit(model._meta.label, uids, shortcut=lambda: phases_changed.send(model, objects=transitioned))


def _resend_phases_changed(label: str, uids: list[str]) -> None:
    model = apps.get_model(label)
    if objects := list(model.objects.for_display().filter(pk__in=uids)):
        phases_changed.send(model, objects=objects)


_phases = Durable("phases", _resend_phases_changed)


def _transition_events(old: Resource, new: Resource) -> Iterator[Event]:
    """Yield an event for a change of phase, or else one for each condition that turned unhealthy."""
    if old.phase != new.phase:
        cause = find(new.conditions, RECONCILED if new.phase == "Failed" else "Ready")
        is_bad = new.phase in ("Failed", "Unavailable", "NotReady")
        detail = f": {cause.message}" if is_bad and cause.message else ""
        yield Event.about(new, new.phase, f"Went from {old.phase} to {new.phase}{detail}", warning=is_bad)
        return
    for entry in new.conditions:
        before, after = find(old.conditions, entry["type"]), find(new.conditions, entry["type"])
        healthy = after.type not in new.inverted_conditions
        if before.status is healthy and after.status is (not healthy) and after.type != "Updating":
            message = after.message if after.type == RECONCILED else f"{after.type}: {after.message}"
            yield Event.about(new, after.reason or after.type, message, warning=True)
