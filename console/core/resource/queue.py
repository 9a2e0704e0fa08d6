"""Marks rows as due, and notifies the workers. The row is the source of truth, and the message only a hint."""

import itertools
import logging
import random
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from django.apps import apps
from django.db import transaction
from django.db.models import Count, DurationField, F, Max, Q, Value
from django.db.models.functions import Coalesce, Greatest, Least, Now
from kombu.exceptions import OperationalError
from redis import RedisError

from console.celery import app
from console.core.db import batching
from console.core.db.bulk import compiled_once
from console.core.models import Reconciled, ResourceQuerySet

logger = logging.getLogger("moorage.reconcile")

TASK = "moorage.reconcile"
MIN_RESEND_INTERVAL = timedelta(seconds=3)
MAX_RESEND_INTERVAL = timedelta(seconds=30)
MAX_SENT_PER_SWEEP = 500
#: The next sweep sends the objects of a larger batch, so that its request need not.
MAX_SENT_PER_BATCH = 50
#: Every row runs at least this often. The rows are split by primary key into parts, which take turns.
RESYNC_SECONDS = 1800
RESYNC_PARTS = 60

UNLEASED = Q(lease_until=None)
EXPIRED = Q(lease_until__lt=Now())
CLAIMABLE = (Q(due_at__lte=Now()) & UNLEASED) | EXPIRED
# The resend interval doubles while a row waits, so that a long queue is not sent over and over.
RESEND_INTERVAL = Least(
    Greatest(F("sent_at") - F("due_at"), MIN_RESEND_INTERVAL), MAX_RESEND_INTERVAL, output_field=DurationField()
)
UNSENT = Q(sent_at=None) | Q(sent_at__lt=Now() - RESEND_INTERVAL)


@dataclass(frozen=True)
class Backlog:
    """The rows of one kind that are due and that no worker holds."""

    kind: str
    depth: int
    lag_seconds: float


def wake(obj: Reconciled) -> None:
    """Run the object's reconciler soon after the commit. A halted object is not woken: it needs an edit or Retry."""
    if type(obj).objects.filter(pk=obj.pk, halted=False).update(due_at=Now(), sent_at=Now()):
        transaction.on_commit(partial(send, type(obj), obj.pk))


def wake_new(obj: Reconciled) -> None:
    """Wake an object that was just created. A batch wakes all of its new objects together."""
    batching.defer(_wake_objects, obj)


def _wake_objects(objects: list[Reconciled]) -> None:
    if len(objects) == 1:
        return wake(objects[0])
    within = timedelta(0) if len(objects) > MAX_SENT_PER_BATCH else None
    for model in {type(obj) for obj in objects}:
        wake_all(model.objects.filter(pk__in=[obj.pk for obj in objects if type(obj) is model]), within=within)


def wake_all(rows: ResourceQuerySet, *, within: timedelta | None = None) -> None:
    """Wake these rows. With `within`, the sweep sends them after at most that delay, so one run serves many wakes."""
    with transaction.atomic(savepoint=False):
        uids = list(rows.filter(halted=False).locked().values_list("pk", flat=True))
        locked = rows.model.objects.filter(pk__in=uids)
        if within is not None:
            locked.update(due_at=Least("due_at", Now() + within))
            return
        locked.update(due_at=Now(), sent_at=Now())
        for uid in uids[:MAX_SENT_PER_SWEEP]:  # the sweep sends the rest, and the request need not wait
            transaction.on_commit(partial(send, rows.model, uid))


def send(model: type[Reconciled], uid: object) -> None:
    try:
        app.send_task(TASK, args=(model._meta.label, str(uid)))
    except (OperationalError, RedisError) as error:
        logger.warning("Could not send a task to the broker, so the sweep will resend it: %s", error)


def sweep() -> None:
    """Send the rows that have come due, whose message the broker lost, or whose worker died."""
    for label in _unsent_kinds():
        model = apps.get_model(label)
        with transaction.atomic():
            # A large apply locks its rows for a long time, and must not delay the others.
            unlocked = model.objects.filter(CLAIMABLE, UNSENT).select_for_update(no_key=True, skip_locked=True)
            uids = list(unlocked.order_by("due_at").values_list("pk", flat=True)[:MAX_SENT_PER_SWEEP])
            model.objects.filter(pk__in=uids).update(sent_at=Now())
        for uid in uids:
            send(model, uid)


def resync(part: int) -> None:
    """Make one part of the idle rows due, in case a wake was missed or something drifted."""
    first, after = (2**128 * number // RESYNC_PARTS for number in (part, part + 1))
    keys = uuid.UUID(int=first), uuid.UUID(int=after - 1)
    for model in _models():
        with transaction.atomic():
            idle = model.objects.filter(UNLEASED, model.resynced, pk__range=keys, due_at=None, halted=False)
            uids = list(idle.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True))
            model.objects.filter(pk__in=uids).update(due_at=Now(), sent_at=None)


def resync_parts() -> Iterator[int]:
    """Cycle through the parts from a random start, so that short-lived leaders still cover them all."""
    return (number % RESYNC_PARTS for number in itertools.count(random.randrange(RESYNC_PARTS)))


def backlog() -> list[Backlog]:
    waited = Max(Now() - Coalesce("lease_until", "due_at"))
    rows = _union([_by_kind(model, CLAIMABLE).annotate(depth=Count("*"), waited=waited) for model in _models()])
    return [
        Backlog(apps.get_model(label).__name__, depth, lag.total_seconds() if lag else 0) for label, depth, lag in rows
    ]


@compiled_once
def _unsent_kinds() -> Any:
    return _union([_by_kind(model, CLAIMABLE & UNSENT)[:1] for model in _models()])


def _models() -> list[type[Reconciled]]:
    return [model for model in apps.get_models() if issubclass(model, Reconciled)]


def _by_kind(model: type[Reconciled], wanted: Q) -> Any:
    return model.objects.filter(wanted).order_by().annotate(label=Value(model._meta.label)).values_list("label")


def _union(queries: list[Any]) -> Any:
    return queries[0].union(*queries[1:], all=True)
