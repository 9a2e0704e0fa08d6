"""Keeps the stored items equal to what the rules find, so that each is raised once and cleared once."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.dispatch import Signal
from django.utils import timezone

from console.core.live import publish

from .checks import console, edge, expiry, sharing, watcher
from .checks.health import Survey
from .findings import Finding
from .models import LIVE_TOPIC, AttentionItem

LOCK = 0x6174746E
KEPT = timedelta(days=30)
BATCH = 500
FOLLOWED = ("severity", "reason", "title", "message", "remedy", "remedy_url", "raised_at")

#: Sent inside the transaction, with the `tenant_uids` whose items were raised, changed or cleared.
changed = Signal()


def update(now: datetime | None = None) -> None:
    """Writes nothing unless something changed."""
    with transaction.atomic():
        # A leader that has just been replaced may still be here.
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [LOCK])
        survey = Survey()
        found = [
            *survey.findings(),
            *expiry.findings(survey.dark),
            *edge.findings(),
            *watcher.findings(),
            *sharing.findings(),
            *console.findings(),
        ]
        if touched := _store(found, now or timezone.now()):
            tenant_uids = {item.tenant_id for item in touched}
            changed.send(AttentionItem, tenant_uids=tenant_uids)
            publish.lists_touched(LIVE_TOPIC, tenant_uids)


def delete_expired() -> None:
    AttentionItem.objects.filter(cleared_at__lt=timezone.now() - KEPT).delete()


def _store(findings: Iterable[Finding], now: datetime) -> list[AttentionItem]:
    """Returns the items that people would see a change in."""
    unmatched = {(item.subject_uid, item.aspect): item for item in AttentionItem.objects.filter(cleared_at=None)}
    written = []
    for found in findings:
        key = (found.subject.pk, found.aspect)
        if found.is_muted:
            if key in unmatched and unmatched[key].raised_at:
                del unmatched[key]
        elif _follow(item := unmatched.pop(key, None) or _new_item(found, now), found, now):
            written.append(item)
    AttentionItem.objects.bulk_create(
        written, BATCH, update_conflicts=True, unique_fields=["uid"], update_fields=FOLLOWED
    )
    ended = [item for item in unmatched.values() if item.raised_at]
    AttentionItem.objects.filter(pk__in=[item.pk for item in ended]).update(cleared_at=now)
    AttentionItem.objects.filter(pk__in=[item.pk for item in unmatched.values() if not item.raised_at]).delete()
    return [item for item in (*written, *ended) if item.raised_at]


def _new_item(found: Finding, now: datetime) -> AttentionItem:
    return AttentionItem(**found.identity, noticed_at=now)


def _follow(item: AttentionItem, found: Finding, now: datetime) -> bool:
    """Make the item say what was found, and answer whether that changed it."""
    is_due = (now - item.noticed_at).total_seconds() >= found.patience
    wanted = {**found.columns, "raised_at": item.raised_at or (now if is_due else None)}
    differing = [name for name, value in wanted.items() if getattr(item, name) != value]
    for name in differing:
        setattr(item, name, wanted[name])
    return bool(differing)
