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

#: Sent after the commit with `objects`, the rows of one model whose phase changed. It is durable.
phases_changed = Signal()
#: Sent inside the transaction with `changes`: rows of one model, each with the columns that were written.
columns_changed = Signal()


@contextmanager
def editing(rows: ResourceQuerySet[R], *, in_bulk: bool = False) -> Iterator[list[R]]:
    """Lock rows, hand them out, then save and announce those that were changed.

    Give a column a new value rather than changing its value in place. `in_bulk` goes around the model's `save`.
    """
    with transaction.atomic():
        current = list(rows.for_display().locked())
        before = [copy.copy(row) for row in current]
        yield current
        _save_changes(list(zip(before, current, strict=True)), in_bulk)


def assign(obj: Resource, *conditions: Condition, **fields: Any) -> None:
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
            events += _transitions(old, new)
    if not changes:
        return
    if in_bulk:
        bulk.update(changes)
    else:
        for obj, fields in changes:
            obj.save(update_fields=fields)
    bulk.insert(events)
    columns_changed.send(type(pairs[0][0]), changes=changes)
    publish.changed([obj for obj, _ in changes])
    if moved := [new for old, new in pairs if old.phase != new.phase]:
        model, uids = type(moved[0]), [str(obj.pk) for obj in moved]
        _phases.after_commit(model._meta.label, uids, shortcut=lambda: phases_changed.send(model, objects=moved))


def _send_phases_again(label: str, uids: list[str]) -> None:
    model = apps.get_model(label)
    if objects := list(model.objects.for_display().filter(pk__in=uids)):
        phases_changed.send(model, objects=objects)


_phases = Durable("phases", _send_phases_again)


def _transitions(old: Resource, new: Resource) -> Iterator[Event]:
    """An event for a change of phase, and one for each condition that turns bad after being good."""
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
