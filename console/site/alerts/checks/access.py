"""Checks for projects and clusters that are more open than they are meant to be."""

from collections.abc import Iterator

from clusters.models import Cluster, Revocation
from console.site.alerts.findings import RETRY_DELAY, Finding
from console.site.queries import defer_slow
from tenancy.models import Project
from tenancy.models.networks import ISOLATED

from .scan import Scan


def check_revocations(scan: Scan) -> Iterator[Finding]:
    failing = {row.cluster_id: row for row in Revocation.objects.exclude(failure="").order_by("-pk")}
    for cluster in defer_slow(Cluster.objects.filter(pk__in=failing, custody="")):
        yield Finding(
            cluster,
            "AccessNotRevoked",
            "still has access that was revoked",
            f"{failing[cluster.pk]} is left from a forced deletion, and Moorage keeps trying to remove it. "
            f"{failing[cluster.pk].failure}",
            "Open the cluster",
            aspect="access",
            delay=RETRY_DELAY,
        )


def check_isolation(scan: Scan) -> Iterator[Finding]:
    for project in defer_slow(Project.objects.filter(network_isolation=True, deleted_at=None)):
        isolated = project.condition(ISOLATED)
        if isolated.reason and not isolated.status:
            yield Finding(
                project,
                "NotIsolated",
                "may not be isolated" if isolated.status is None else "is not isolated",
                isolated.message,
                "Edit the project",
                "edit",
                aspect="isolation",
            )
