"""What ails the console itself."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.conf import settings

from console.core import disk
from console.core.models import DEFAULT_TENANT, Tenant
from console.site.alerts.findings import Finding
from console.site.alerts.models import CONSOLE, Severity

REPLICAS_PAGE = "/controlplanes/"


@dataclass(frozen=True)
class ConsoleFinding(Finding):
    """Filed under the default tenant, whose channels are the operator's. Only superusers see it."""

    @property
    def identity(self) -> dict[str, object]:
        return {**super().identity, "subject_kind": CONSOLE, "subject_name": "console", "subject_url": REPLICAS_PAGE}

    @property
    def columns(self) -> dict[str, str]:
        return {**super().columns, "title": f"The console {self.predicate}", "remedy_url": REPLICAS_PAGE}


def findings() -> Iterator[Finding]:
    if not (room := disk.room()).is_low:
        return
    for tenant in Tenant.objects.filter(name=DEFAULT_TENANT):
        yield ConsoleFinding(
            tenant,
            "DiskNearlyFull",
            "is running out of disk space",
            f"The disk of {settings.MOORAGE.home} has {room}. Free some space, or keep fewer snapshots.",
            "See the replicas",
            severity=Severity.CRITICAL if room.is_full else Severity.WARNING,
            aspect="disk",
        )
