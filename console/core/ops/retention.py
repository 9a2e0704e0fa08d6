"""Deletes old events, log lines, audit entries, sessions and form submissions."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.db import connection, transaction
from django.db.models import Count, QuerySet
from django.utils import timezone

from console.core.models import AuditEntry, Event, LogLine, Submission
from console.core.watch import journal

#: Rows are deleted in batches, so that no transaction is long.
BATCH_SIZE = 5000
#: The limit applies whatever the events' age, since a flapping fleet makes millions a day.
MAX_EVENTS = 1_000_000


def delete_expired() -> None:
    event_days, audit_days = settings.MOORAGE.event_days, settings.MOORAGE.audit_days
    for model, days in ((Event, event_days), (LogLine, event_days), (AuditEntry, audit_days)):
        if days:
            _delete(model.objects.filter(created_at__lt=timezone.now() - timedelta(days)))
    if event_days and (newest := Event.objects.values_list("id", flat=True)[MAX_EVENTS:].first()):
        _delete(Event.objects.filter(id__lte=newest))
    counts = LogLine.objects.order_by().values_list("subject_uid").annotate(lines=Count("*"))
    for uid, _ in counts.filter(lines__gt=LogLine.MAX_PER_SUBJECT):
        LogLine.trim(uid)
    journal.delete_expired()
    SessionStore.clear_expired()
    _delete(Submission.objects.filter(created_at__lt=timezone.now() - Submission.RETENTION))
    answered = Submission.objects.filter(answer__isnull=False)
    answered.filter(finished_at__lt=timezone.now() - Submission.RESPONSE_RETENTION).update(answer=None)


def _delete(rows: QuerySet[Any]) -> None:
    while keys := list(rows.order_by().values_list("pk", flat=True)[:BATCH_SIZE]):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL moorage.forgetting = on")  # the audit trail's trigger requires this
            rows.model.objects.filter(pk__in=keys).delete()
            cursor.execute("SET LOCAL moorage.forgetting = off")
