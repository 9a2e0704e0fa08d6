"""The usage graphs on the overview and on a cluster's Usage tab."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from clusters.models import Cluster
from console.core.models import User
from console.core.pages.reading import TabPage

from . import history
from .graphs import Graph, graph
from .models import COARSE, FINE, UsageSample

#: The step of each range, and the labels of its time axis.
RANGES = {
    "day": (FINE, ("24 hours ago", "12 hours ago", "Now")),
    "week": (COARSE, ("7 days ago", "3½ days ago", "Now")),
}


@dataclass(frozen=True)
class Usage:
    range: str
    axis: tuple[str, ...]
    graphs: list[Graph]
    unmeasured: int
    ranges: tuple[str, ...] = tuple(RANGES)


def fleet_usage(user: User, range: str) -> Usage:
    """Sums whole tenants, which is safe because an administrator sees all of a tenant's clusters or none."""
    tenants = Cluster.objects.for_user(user).values("tenant")
    return _usage(UsageSample.objects.filter(cluster=None, tenant__in=tenants), range)


class UsageTab(TabPage):
    template_name = "site/usage/tab.html"
    tab = "usage"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        samples = UsageSample.objects.filter(cluster=self.object)
        return super().get_context_data(usage=_usage(samples, self.request.GET.get("range", "")))


def _usage(rows: QuerySet[UsageSample], range: str) -> Usage:
    if range not in RANGES:
        range = "day"
    step, axis = RANGES[range]
    now = timezone.now()
    samples = history.read(rows, step, now)
    if not samples:
        return Usage(range, axis, [], 0)
    graphs = [graph(resource, samples, step, now) for resource in ("cpu", "memory")]
    return Usage(range, axis, graphs, round(samples[-1].unmeasured))
