"""A channel's reconciler: works out what the channel has not been told, and tells it in as few messages as it can."""

import uuid
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from console.core.models import Event
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource.queue import wake_all
from console.site.alerts.models import AttentionItem

from . import delivery
from .message import Message
from .models import Notice, NotificationChannel

#: By type: the least seconds between two messages, and the most notices in one.
PACE = {"webhook": (1, 200), "slack": (5, 10_000), "email": (30, 10_000)}
GIVE_UP_AFTER = timedelta(days=1)


def wake_channels(tenant_uids: Collection[uuid.UUID | None], **_: Any) -> None:
    """One that is backing off has its next try coming, and looks again after a success."""
    concerned = Q(tenant__in=[uid for uid in tenant_uids if uid]) | Q(all_tenants=True)
    wake_all(NotificationChannel.objects.filter(concerned, enabled=True, attempts=0))


def reconcile(channel: NotificationChannel, run: Run) -> float | None:
    waiting = channel.notices.filter(settled_at=None)
    if not channel.enabled:
        waiting.delete()
        return None
    _give_up_on_the_old(channel)
    _collect(channel)
    if not waiting.exists():
        return 1 if channel.attempts else None  # it was not woken for what came during this run
    pause, most = PACE[channel.type]
    if channel.last_sent_at and (rest := pause - (timezone.now() - channel.last_sent_at).total_seconds()) > 0:
        return rest
    message = _next_message(channel, run, most)
    result = run.call(lambda: delivery.attempt(channel, message))
    if not result.status:
        run.write(result)
        raise Retry(result.reason, result.message)
    # Even if the lease is lost by now: it has been sent, and the next run must know.
    waiting.filter(message_id=message.id).update(settled_at=timezone.now())
    run.write(result, last_sent_at=timezone.now())
    return pause


def _collect(channel: NotificationChannel) -> None:
    """Only a channel that is told that an item was raised is told that it cleared."""

    def is_noted(event: str) -> Exists:
        return Exists(channel.notices.filter(item=OuterRef("pk"), event=event))

    items = AttentionItem.objects.filter(raised_at__isnull=False).order_by("raised_at", "pk")
    if not channel.all_tenants:
        items = items.filter(tenant=channel.tenant_id)
        channel.notices.exclude(item__tenant=channel.tenant_id).delete()  # from when it had every tenant's
    in_its_time = Q(cleared_at=None) | Q(cleared_at__gte=channel.listens_since)
    wanted = items.filter(in_its_time, severity__lte=channel.least_severity).exclude(subject_uid=channel.pk)
    owed = {
        Notice.RAISED: wanted.filter(~is_noted(Notice.RAISED)),
        Notice.CLEARED: items.filter(is_noted(Notice.RAISED), ~is_noted(Notice.CLEARED), cleared_at__isnull=False),
    }
    for event, rows in owed.items():
        notices = [Notice(channel=channel, item_id=pk, event=event) for pk in rows.values_list("pk", flat=True)]
        Notice.objects.bulk_create(notices, batch_size=1000, ignore_conflicts=True)


def _next_message(channel: NotificationChannel, run: Run, most: int) -> Message:
    waiting = channel.notices.filter(settled_at=None)
    with transaction.atomic():
        run.write()  # which holds the row, so that two runs cannot each make a message of the same notices
        if not (message_id := waiting.exclude(message_id=None).values_list("message_id", flat=True).first()):
            message_id = uuid.uuid4()
            waiting.filter(pk__in=waiting.values("pk")[:most]).update(message_id=message_id)
        notices = list(waiting.filter(message_id=message_id).select_related("item__tenant"))
    return Message(message_id, channel.name, notices[-1].created_at, notices)


def _give_up_on_the_old(channel: NotificationChannel) -> None:
    now = timezone.now()
    if count := channel.notices.filter(settled_at=None, created_at__lt=now - GIVE_UP_AFTER).update(settled_at=now):
        text = f"Gave up on {count:,} notice{'s' * (count != 1)} that could not be delivered for a day"
        Event.record(channel, "Undelivered", text, warning=True)
