"""Clusters that answer, and of which the watcher nevertheless has no current view."""

from collections.abc import Iterator

from clusters.models import Cluster
from clusters.models.clusters import STALE
from console.site.alerts.findings import Finding
from console.site.summaries import briefly

from .health import RETRIES

ASPECT = "watching"


def findings() -> Iterator[Finding]:
    for cluster in briefly(Cluster.objects.filter(conditions__contains=[{"reason": STALE}], deleted_at=None)):
        if causes := cluster.stale_causes:
            yield Finding(
                cluster,
                "StatusStale",
                "has a stale status",
                causes[0],
                "See the cause",
                aspect=ASPECT,
                patience=RETRIES,
            )
