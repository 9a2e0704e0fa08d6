"""Marks rows as due, and tells the workers. The row is the truth and the message only a hint."""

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
from console.core.db.bulk import compiled_once
from console.core.models import Reconciled, ResourceQuerySet

logger = logging.getLogger("moorage.reconcile")

TASK = "moorage.reconcile"
RESEND_AFTER, LATEST_RESEND = timedelta(seconds=3), timedelta(seconds=30)
MAX_SENT_PER_SWEEP = 500
#: Every row runs at least this often. They take turns, in parts by their keys.
RESYNC_SECONDS, RESYNC_PARTS = 1800, 60

UNLEASED = Q(lease_until=None)
EXPIRED = Q(lease_until__lt=Now())
CLAIMABLE = (Q(due_at__lte=Now()) & UNLEASED) | EXPIRED
# The pause doubles while a row waits, so that a long queue is not sent over and over.
RESEND_PAUSE = Least(Greatest(F("sent_at") - F("due_at"), RESEND_AFTER), LATEST_RESEND, output_field=DurationField())
UNSENT = Q(sent_at=None) | Q(sent_at__lt=Now() - RESEND_PAUSE)


@dataclass(frozen=True)
class Backlog:
    """What is due, and held by no worker."""

    kind: str
    depth: int
    lag_seconds: float


def wake(obj: Reconciled) -> None:
    if type(obj).objects.filter(pk=obj.pk, halted=False).update(due_at=Now(), sent_at=Now()):
        transaction.on_commit(partial(send, type(obj), obj.pk))


def wake_all(rows: ResourceQuerySet) -> None:
    """A halted row sleeps on, until an edit or Retry."""
    with transaction.atomic(savepoint=False):
        if uids := list(rows.filter(halted=False).locked().values_list("pk", flat=True)):
            rows.model.objects.filter(pk__in=uids).update(due_at=Now(), sent_at=Now())
            for uid in uids[:MAX_SENT_PER_SWEEP]:  # the sweep sends the rest, and the request need not wait
                transaction.on_commit(partial(send, rows.model, uid))


def send(model: type[Reconciled], uid: object) -> None:
    try:
        app.send_task(TASK, args=(model._meta.label, str(uid)))
    except (OperationalError, RedisError) as error:
        logger.warning("The broker took no message, so the sweep will send it: %s", error)


def sweep() -> None:
    """Send what has come due, what the broker lost, and what a dead worker held."""
    for label in _unsent_kinds():
        model = apps.get_model(label)
        with transaction.atomic():
            # A large apply holds its rows for long, and must not hold up all others.
            free = model.objects.filter(CLAIMABLE, UNSENT).select_for_update(no_key=True, skip_locked=True)
            uids = list(free.order_by("due_at").values_list("pk", flat=True)[:MAX_SENT_PER_SWEEP])
            model.objects.filter(pk__in=uids).update(sent_at=Now())
        for uid in uids:
            send(model, uid)


def resync(part: int) -> None:
    """Make one of RESYNC_PARTS of the sleeping rows due, in case a wake was never written or something drifted."""
    first, after = (2**128 * number // RESYNC_PARTS for number in (part, part + 1))
    keys = uuid.UUID(int=first), uuid.UUID(int=after - 1)
    for model in _models():
        with transaction.atomic():
            asleep = model.objects.filter(UNLEASED, pk__range=keys, due_at=None, halted=False)
            uids = list(asleep.select_for_update(no_key=True, skip_locked=True).values_list("pk", flat=True))
            model.objects.filter(pk__in=uids).update(due_at=Now(), sent_at=None)


def resync_parts() -> Iterator[int]:
    """From a random one, so that leaders who last only briefly still reach them all."""
    return (number % RESYNC_PARTS for number in itertools.count(random.randrange(RESYNC_PARTS)))


def backlog() -> list[Backlog]:
    waited = Max(Now() - Coalesce("lease_until", "due_at"))
    found = _together([_by_kind(model, CLAIMABLE).annotate(depth=Count("*"), waited=waited) for model in _models()])
    return [
        Backlog(apps.get_model(label).__name__, depth, lag.total_seconds() if lag else 0) for label, depth, lag in found
    ]


@compiled_once
def _unsent_kinds() -> Any:
    return _together([_by_kind(model, CLAIMABLE & UNSENT)[:1] for model in _models()])


def _models() -> list[type[Reconciled]]:
    return [model for model in apps.get_models() if issubclass(model, Reconciled)]


def _by_kind(model: type[Reconciled], wanted: Q) -> Any:
    return model.objects.filter(wanted).order_by().annotate(label=Value(model._meta.label)).values_list("label")


def _together(parts: list[Any]) -> Any:
    return parts[0].union(*parts[1:], all=True)
