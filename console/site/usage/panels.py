"""The charts of the overview and of a cluster's tab."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from clusters.models import Cluster
from console.core.models import User
from console.core.pages.reading import TabPage

from . import graphs, history
from .models import COARSE, FINE, UsageSample

#: The step of each range, and the words along its axis.
RANGES = {
    "day": (FINE, ("24 hours ago", "12 hours ago", "Now")),
    "week": (COARSE, ("7 days ago", "3½ days ago", "Now")),
}


@dataclass(frozen=True)
class Usage:
    range: str
    axis: tuple[str, ...]
    charts: list[graphs.Chart]
    unmeasured: int
    ranges: tuple[str, ...] = tuple(RANGES)


def of_fleet(user: User, range: str) -> Usage:
    """For administrators, who see all the clusters of a tenant or none."""
    tenants = Cluster.objects.for_user(user).values("tenant")
    return _usage(UsageSample.objects.filter(cluster=None, tenant__in=tenants), range)


class UsageTab(TabPage):
    template_name = "site/charts/tab.html"
    tab = "usage"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        samples = UsageSample.objects.filter(cluster=self.object)
        return super().get_context_data(usage=_usage(samples, self.request.GET.get("range", "")))


def _usage(rows: QuerySet[UsageSample], asked: str) -> Usage:
    name, now = asked if asked in RANGES else "day", timezone.now()
    step, axis = RANGES[name]
    if not (samples := history.read(rows, step, now)):
        return Usage(name, axis, [], 0)
    charts = [graphs.chart(resource, samples, step, now) for resource in ("cpu", "memory")]
    return Usage(name, axis, charts, round(samples[-1].unmeasured))
