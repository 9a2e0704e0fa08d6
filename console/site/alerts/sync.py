"""Stores the checks' findings as attention items, so that each item is raised once and cleared once."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import connection, transaction
from django.dispatch import Signal
from django.utils import timezone

from console.core.live import publish

from .checks import run_checks
from .findings import Finding
from .models import LIVE_TOPIC, AttentionItem

ADVISORY_LOCK = 0x6174746E
RETENTION = timedelta(days=30)
UPDATED_COLUMNS = ("severity", "reason", "title", "message", "remedy", "remedy_url", "raised_at")

#: Sent inside the transaction, with the `tenant_uids` whose items were raised, changed or cleared.
changed = Signal()


def update() -> None:
    """Runs all checks and updates the items. It writes nothing unless something has changed."""
    with transaction.atomic():
        with connection.cursor() as cursor:  # a leader that has just been replaced may still be running this
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [ADVISORY_LOCK])
        if changed_items := _store(run_checks(), timezone.now()):
            tenant_uids = {item.tenant_id for item in changed_items}
            changed.send(AttentionItem, tenant_uids=tenant_uids)
            publish.refresh_lists(LIVE_TOPIC, tenant_uids)


def delete_expired() -> None:
    AttentionItem.objects.filter(cleared_at__lt=timezone.now() - RETENTION).delete()


def _store(findings: Iterable[Finding], now: datetime) -> list[AttentionItem]:
    """Returns the items whose change is visible to users."""
    unmatched = {(item.subject_uid, item.aspect): item for item in AttentionItem.objects.filter(cleared_at=None)}
    updated = []
    for finding in findings:
        key = (finding.subject.pk, finding.alert.aspect)
        if not finding.is_muted:
            item = unmatched.pop(key, None) or AttentionItem(**finding.fixed_columns, noticed_at=now)
            if _update_item(item, finding, now):
                updated.append(item)
        elif key in unmatched and unmatched[key].raised_at:
            del unmatched[key]  # it stays open as it is
    AttentionItem.objects.bulk_create(
        updated, batch_size=500, update_conflicts=True, unique_fields=["uid"], update_fields=UPDATED_COLUMNS
    )
    cleared = [item for item in unmatched.values() if item.raised_at]
    AttentionItem.objects.filter(pk__in=[item.pk for item in cleared]).update(cleared_at=now)
    AttentionItem.objects.filter(pk__in=[item.pk for item in unmatched.values() if not item.raised_at]).delete()
    return [item for item in (*updated, *cleared) if item.raised_at]


def _update_item(item: AttentionItem, finding: Finding, now: datetime) -> bool:
    """Copies the finding into the item, and returns whether that changed it."""
    changes: dict[str, object] = {name: text for name, text in finding.columns.items() if getattr(item, name) != text}
    if not item.raised_at and (now - item.noticed_at).total_seconds() >= finding.alert.delay:
        changes["raised_at"] = now
    for name, value in changes.items():
        setattr(item, name, value)
    return bool(changes)
