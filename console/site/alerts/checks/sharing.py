"""Where a project or a cluster is more open than the console was told to make it."""

from collections.abc import Iterator

from clusters.models import Cluster, Revocation
from console.site.alerts.findings import Finding
from console.site.summaries import briefly
from tenancy.models import Project
from tenancy.models.networks import ISOLATED

from .health import RETRIES


def findings() -> Iterator[Finding]:
    yield from _of_isolation()
    yield from _of_revocations()


def _of_revocations() -> Iterator[Finding]:
    failing = {each.cluster_id: each for each in Revocation.objects.exclude(failure="").order_by("-pk")}
    for cluster in briefly(Cluster.objects.filter(pk__in=failing, custody="")):
        yield Finding(
            cluster,
            "AccessNotRevoked",
            "still has access that was revoked",
            f"{failing[cluster.pk]} is left from a forced deletion, and Moorage keeps trying to remove it. "
            f"{failing[cluster.pk].failure}",
            "Open the cluster",
            aspect="access",
            patience=RETRIES,
        )


def _of_isolation() -> Iterator[Finding]:
    for project in briefly(Project.objects.filter(network_isolation=True, deleted_at=None)):
        verdict = project.condition(ISOLATED)
        if verdict.reason and not verdict.status:
            yield Finding(
                project,
                "NotIsolated",
                "may not be isolated" if verdict.status is None else "is not isolated",
                verdict.message,
                "Edit the project",
                "edit",
                aspect="isolation",
            )
