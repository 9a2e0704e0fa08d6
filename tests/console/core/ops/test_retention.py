from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import IntegrityError, transaction
from django.utils import timezone

from console.core.models import AuditEntry, Event, LogLine
from console.core.ops import retention


def ago(days):
    return timezone.now() - timedelta(days)


@pytest.fixture
def history(world):
    uid = world.tenant.pk
    for days in (400, 91, 89):
        Event.objects.create(subject_uid=uid, reason="Old", message=days, created_at=ago(days))
        LogLine.objects.create(subject_uid=uid, text=days, created_at=ago(days))
        AuditEntry.objects.create(subject_uid=uid, action="Old", message=days, created_at=ago(days))

    def remaining():
        retention.delete_expired()
        columns = (
            Event.objects.filter(reason="Old").values_list("message"),
            LogLine.objects.values_list("text"),
            AuditEntry.objects.filter(action="Old").values_list("message"),
        )
        return [sorted(int(days) for [days] in column) for column in columns]

    return remaining


def test_by_default_events_and_logs_last_90_days_and_the_audit_trail_for_ever(history):
    assert history() == [[89], [89], [89, 91, 400]]


def test_retention_follows_the_settings_and_nothing_else_deletes_audit_entries(history, settings):
    settings.MOORAGE = replace(settings.MOORAGE, event_days=None, audit_days=365)
    assert history() == [[89, 91, 400], [89, 91, 400], [89, 91]]
    with pytest.raises(IntegrityError, match="cannot be edited"), transaction.atomic():
        AuditEntry.objects.all().delete()


def test_only_the_newest_stay_where_there_are_too_many(history, monkeypatch):
    monkeypatch.setattr(retention, "MAX_EVENTS", 2)
    monkeypatch.setattr(LogLine, "MAX_PER_SUBJECT", 1)
    LogLine.objects.update(created_at=ago(0))
    assert history()[:2] == [[89], [89]] and Event.objects.count() == 2
