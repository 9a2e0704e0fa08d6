"""Marks rows as due, and tells the workers. The row is the truth and the message only a hint."""

import logging
from datetime import timedelta
from functools import partial

from django.apps import apps
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from kombu.exceptions import OperationalError
from redis import RedisError

from console.celery import app

from ..models import Reconciled, ResourceQuerySet

logger = logging.getLogger("moorage.reconcile")

TASK = "moorage.reconcile"
RESEND_AFTER = timedelta(seconds=3)
MOST_SENT_PER_SWEEP = 500

UNLEASED = Q(lease_until=None)
EXPIRED = Q(lease_until__lt=Now())
CLAIMABLE = (Q(due_at__lte=Now()) & UNLEASED) | EXPIRED


def wake(obj: Reconciled) -> None:
    if type(obj).objects.filter(pk=obj.pk, halted=False).update(due_at=Now(), sent_at=Now()):
        transaction.on_commit(partial(send, type(obj), obj.pk))


def wake_all(rows: ResourceQuerySet) -> None:
    """A halted row sleeps on, until an edit or Retry."""
    with transaction.atomic(savepoint=False):
        if uids := list(rows.filter(halted=False).locked().values_list("pk", flat=True)):
            rows.model.objects.filter(pk__in=uids).update(due_at=Now(), sent_at=Now())
            for uid in uids[:MOST_SENT_PER_SWEEP]:  # the sweep sends the rest, and the request need not wait
                transaction.on_commit(partial(send, rows.model, uid))


def send(model: type[Reconciled], uid: object) -> None:
    try:
        app.send_task(TASK, args=(model._meta.label, str(uid)))
    except (OperationalError, RedisError) as error:
        logger.warning("The broker took no message, so the sweep will send it: %s", error)


def sweep() -> None:
    """Send what has come due, what the broker lost, and what a dead worker held."""
    unsent = Q(sent_at=None) | Q(sent_at__lt=Now() - RESEND_AFTER)
    for model in apps.get_models():
        if issubclass(model, Reconciled):
            rows = model.objects.filter(CLAIMABLE, unsent).order_by("due_at")
            for uid in rows.values_list("pk", flat=True)[:MOST_SENT_PER_SWEEP]:
                # A large apply holds its rows for long, and must not hold up all others.
                free = model.objects.filter(pk=uid).select_for_update(no_key=True, skip_locked=True)
                with transaction.atomic():
                    if model.objects.filter(pk__in=free.values("pk")).update(sent_at=Now()):
                        transaction.on_commit(partial(send, model, uid))
