"""Checks of the console itself: its disk, its backup, and the delivery of its notifications."""

from collections.abc import Iterator
from dataclasses import replace

from django.conf import settings
from django.utils import timezone

from console.core import disk
from console.core.models import DEFAULT_TENANT, ConsoleBackup, Tenant
from console.core.values.conditions import format_time
from console.embedded.backup import scheduled
from console.site.alerts.findings import RETRY_DELAY, Alert, Finding
from console.site.alerts.models import CONSOLE, Severity
from console.site.alerts.notifications.models import DELIVERED, NotificationChannel
from console.site.queries import defer_slow, has_condition

from .scan import Scan

REPLICAS_PAGE = "/controlplanes/"
DELIVERY_FAILING = Alert("DeliveryFailing", "cannot deliver", "Check and test it", delay=RETRY_DELAY)
DISK_NEARLY_FULL = Alert("DiskNearlyFull", "is running out of disk space", "See the replicas", aspect="disk")
BACKUP_FAILED = Alert("ConsoleBackupFailed", "has a failed backup", "See the backups", aspect="backup")
# The delay gives a console that was stopped, or has just been installed, the time to take one.
BACKUP_LATE = replace(BACKUP_FAILED, reason="ConsoleBackupLate", predicate="has a late backup", delay=3600)


class ConsoleFinding(Finding):
    """Its subject is the default tenant, whose channels are the operator's. Only superusers see its item."""

    @property
    def fixed_columns(self) -> dict[str, object]:
        subject = {"subject_kind": CONSOLE, "subject_name": "console", "subject_url": REPLICAS_PAGE}
        return {**super().fixed_columns, **subject}

    @property
    def columns(self) -> dict[str, str]:
        return {**super().columns, "title": f"The console {self.alert.predicate}", "remedy_url": REPLICAS_PAGE}


def check_channels(scan: Scan) -> Iterator[Finding]:
    for channel in defer_slow(NotificationChannel.objects.filter(has_condition(DELIVERED, False), enabled=True)):
        yield Finding(DELIVERY_FAILING, channel, channel.condition(DELIVERED).message)


def check_disk(scan: Scan) -> Iterator[Finding]:
    space = disk.space()
    if space.is_low:
        alert = replace(DISK_NEARLY_FULL, severity=Severity.CRITICAL) if space.is_full else DISK_NEARLY_FULL
        cause = f"The disk of {settings.MOORAGE.home} has {space}. Free some space, or keep fewer snapshots."
        for tenant in Tenant.objects.filter(name=DEFAULT_TENANT):
            yield ConsoleFinding(alert, tenant, cause)


def check_backup(scan: Scan) -> Iterator[Finding]:
    due = scheduled.due_at()
    if not due:
        return
    latest = ConsoleBackup.objects.exclude(verified_at=None, failure="").first()
    if latest and latest.failure:
        alert, cause = BACKUP_FAILED, latest.failure
    elif due < timezone.now():
        alert = BACKUP_LATE
        cause = f"The last verified one is from {format_time(latest.created_at)}." if latest else "It has had none."
    else:
        return
    for tenant in Tenant.objects.filter(name=DEFAULT_TENANT):
        yield ConsoleFinding(alert, tenant, cause)
