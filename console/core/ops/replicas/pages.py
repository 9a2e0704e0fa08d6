from typing import Any

from django.core.exceptions import PermissionDenied

from console.core.models import ControlPlane
from console.core.pages.base import Page
from console.core.resource import queue

from . import reports
from .api import ONLY_SUPERUSERS


class ReplicasPage(Page):
    template_name = "core/replicas.html"

    def topics(self) -> list[str]:
        return ["users"]  # any will do, for the socket that tells when the console is out of reach

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        if not self.user.is_superuser:
            raise PermissionDenied(ONLY_SUPERUSERS)
        replicas, backlog = list(ControlPlane.objects.for_user(self.user)), queue.backlog()
        reported = reports.read(each.name for each in replicas)
        return super().get_context_data(
            replicas=[(each, reports.totals(reported.get(each.name, []))) for each in replicas],
            absent=sorted({"worker", "watch"} - {each.process for each in replicas}),
            backlog=[each for each in backlog if each.depth],
            depth=sum(each.depth for each in backlog),
            lag=max(each.lag_seconds for each in backlog),
        )
