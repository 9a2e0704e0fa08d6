"""Reconciles a channel: queues the notices that it has not been sent, and sends them in as few messages as possible."""

import uuid
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.template.defaultfilters import pluralize
from django.utils import timezone

from console.core.models import Event
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource.queue import wake_all
from console.site.alerts.models import AttentionItem

from . import delivery
from .message import Message
from .models import Notice, NotificationChannel

#: By type: the minimum seconds between two messages, and the maximum number of notices in one.
RATE_LIMITS = {"webhook": (1, 200), "slack": (5, 10_000), "email": (30, 10_000)}
GIVE_UP_AFTER = timedelta(days=1)


def wake_channels(tenant_uids: Collection[uuid.UUID | None], **_: Any) -> None:
    """Skips channels that are backing off. They retry anyway, and look for new notices after a success."""
    affected = Q(tenant__in=[uid for uid in tenant_uids if uid]) | Q(all_tenants=True)
    wake_all(NotificationChannel.objects.filter(affected, enabled=True, attempts=0))


def reconcile(channel: NotificationChannel, run: Run) -> float | None:
    waiting = channel.notices.filter(settled_at=None)
    if not channel.enabled:
        waiting.delete()
        return None
    _give_up_on_old_notices(channel)
    _queue_notices(channel)
    if not waiting.exists():
        return 1 if channel.attempts else None  # a channel that is backing off was not woken for new items
    interval, max_notices = RATE_LIMITS[channel.type]
    if channel.last_sent_at:
        elapsed = (timezone.now() - channel.last_sent_at).total_seconds()
        if elapsed < interval:
            return interval - elapsed
    message = _next_message(channel, run, max_notices)
    result = run.call(lambda: delivery.attempt(channel, message))
    if not result.status:
        run.write(result)
        raise Retry(result.reason, result.message)
    # Record this even if the lease has been lost, or the next run would send the message again.
    waiting.filter(message_id=message.id).update(settled_at=timezone.now())
    run.write(result, last_sent_at=timezone.now())
    return interval


def _queue_notices(channel: NotificationChannel) -> None:
    """A channel gets a notice that an item cleared only if it got a notice that the item was raised."""

    def has_notice(event: str) -> Exists:
        return Exists(channel.notices.filter(item=OuterRef("pk"), event=event))

    items = AttentionItem.objects.filter(raised_at__isnull=False).order_by("raised_at", "pk")
    if not channel.all_tenants:
        items = items.filter(tenant=channel.tenant_id)
        channel.notices.exclude(item__tenant=channel.tenant_id).delete()  # left from when all_tenants was on
    is_current = Q(cleared_at=None) | Q(cleared_at__gte=channel.listens_since)
    wanted = items.filter(is_current, severity__lte=channel.least_severity).exclude(subject_uid=channel.pk)
    missing = {
        Notice.RAISED: wanted.filter(~has_notice(Notice.RAISED)),
        Notice.CLEARED: items.filter(has_notice(Notice.RAISED), ~has_notice(Notice.CLEARED), cleared_at__isnull=False),
    }
    for event, rows in missing.items():
        notices = [Notice(channel=channel, item_id=pk, event=event) for pk in rows.values_list("pk", flat=True)]
        Notice.objects.bulk_create(notices, batch_size=1000, ignore_conflicts=True)


def _next_message(channel: NotificationChannel, run: Run, max_notices: int) -> Message:
    waiting = channel.notices.filter(settled_at=None)
    with transaction.atomic():
        run.write()  # locks the row, so that two runs cannot put the same notices into two messages
        message_id = waiting.exclude(message_id=None).values_list("message_id", flat=True).first()
        if not message_id:
            message_id = uuid.uuid4()
            waiting.filter(pk__in=waiting.values("pk")[:max_notices]).update(message_id=message_id)
        notices = list(waiting.filter(message_id=message_id).select_related("item__tenant"))
    return Message(message_id, channel.name, notices[-1].created_at, notices)


def _give_up_on_old_notices(channel: NotificationChannel) -> None:
    now = timezone.now()
    if count := channel.notices.filter(settled_at=None, created_at__lt=now - GIVE_UP_AFTER).update(settled_at=now):
        text = f"Gave up on {count:,} notice{pluralize(count)} that could not be delivered for a day"
        Event.record(channel, "Undelivered", text, warning=True)
