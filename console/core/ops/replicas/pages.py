from typing import Any

from django.conf import settings
from django.core.exceptions import PermissionDenied

from console.core.models import ConsoleBackup, ControlPlane
from console.core.pages.base import Page
from console.core.resource import queue

from . import reports
from .api import ONLY_SUPERUSERS

MAX_BACKUPS = 10


class ReplicasPage(Page):
    template_name = "core/replicas.html"

    def topics(self) -> list[str]:
        return ["users"]  # any topic opens the socket that shows when the console is unreachable

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        if not self.user.is_superuser:
            raise PermissionDenied(ONLY_SUPERUSERS)
        replicas = list(ControlPlane.objects.for_user(self.user))
        backlog = queue.backlog()
        reported = reports.read(replica.name for replica in replicas)
        return super().get_context_data(
            replicas=[(replica, reports.totals(reported.get(replica.name, []))) for replica in replicas],
            backups=ConsoleBackup.objects.for_user(self.user)[:MAX_BACKUPS],
            backup_hours=settings.MOORAGE.backup_interval.total_seconds() / 3600,
            absent=sorted({"worker", "watch"} - {replica.process for replica in replicas}),
            backlog=[entry for entry in backlog if entry.depth],
            depth=sum(entry.depth for entry in backlog),
            lag=max(entry.lag_seconds for entry in backlog),
        )
