"""Checks of the console itself: its disk, and the delivery of its notifications."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.conf import settings

from console.core import disk
from console.core.models import DEFAULT_TENANT, Tenant
from console.site.alerts.findings import RETRY_DELAY, Finding
from console.site.alerts.models import CONSOLE, Severity
from console.site.alerts.notifications.models import DELIVERED, NotificationChannel
from console.site.queries import defer_slow, has_condition

from .scan import Scan

REPLICAS_PAGE = "/controlplanes/"


@dataclass(frozen=True)
class ConsoleFinding(Finding):
    """Its subject is the default tenant, whose channels are the operator's. Only superusers see its item."""

    @property
    def fixed_columns(self) -> dict[str, object]:
        return {
            **super().fixed_columns,
            "subject_kind": CONSOLE,
            "subject_name": "console",
            "subject_url": REPLICAS_PAGE,
        }

    @property
    def columns(self) -> dict[str, str]:
        return {**super().columns, "title": f"The console {self.predicate}", "remedy_url": REPLICAS_PAGE}


def check_channels(scan: Scan) -> Iterator[Finding]:
    for channel in defer_slow(NotificationChannel.objects.filter(has_condition(DELIVERED, False), enabled=True)):
        cause = channel.condition(DELIVERED).message
        yield Finding(channel, "DeliveryFailing", "cannot deliver", cause, "Check and test it", delay=RETRY_DELAY)


def check_disk(scan: Scan) -> Iterator[Finding]:
    space = disk.room()
    if not space.is_low:
        return
    for tenant in Tenant.objects.filter(name=DEFAULT_TENANT):
        yield ConsoleFinding(
            tenant,
            "DiskNearlyFull",
            "is running out of disk space",
            f"The disk of {settings.MOORAGE.home} has {space}. Free some space, or keep fewer snapshots.",
            "See the replicas",
            severity=Severity.CRITICAL if space.is_full else Severity.WARNING,
            aspect="disk",
        )
