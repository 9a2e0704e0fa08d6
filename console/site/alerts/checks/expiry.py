"""What works now and soon will not: certificates, backups and quotas."""

from collections.abc import Collection, Iterator
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from clusters.models import Cluster
from console.site.alerts.findings import Finding
from console.site.alerts.models import Severity
from console.site.summaries import briefly
from nodes.engine.certificates.table import VALID
from nodes.engine.snapshots.schedule import BACKED_UP
from tenancy.models import Namespace
from tenancy.projects import usage
from tenancy.values import amounts

from .health import RETRIES, reports

KUBECONFIG_NOTICE = timedelta(days=14)
# Apart, so that use which hovers at the line is not raised again and again.
NEARLY_FULL_PERCENT, RELIEVED_PERCENT = 90, 85

#: When each imported connection's credential ends, by its digest, since reading that is slow.
_ends: dict[str, datetime | None] = {}


def findings(dark: Collection[UUID]) -> Iterator[Finding]:
    for found in (*_of_built_clusters(), *_of_kubeconfigs()):
        yield found.muted(found.subject.pk in dark)
    yield from _of_quotas()


def _of_built_clusters() -> Iterator[Finding]:
    kept = Cluster.objects.filter(deleted_at=None, custody="")
    for cluster in briefly(kept.filter(reports(VALID, False) | reports(BACKED_UP, False))):
        if (valid := cluster.condition(VALID)).status is False:
            has_expired = valid.reason == "Expired"
            yield Finding(
                cluster,
                "CertificateExpired" if has_expired else "CertificateExpiring",
                "has an expired certificate" if has_expired else "has a certificate that expires soon",
                valid.message,
                "Rotate certificates",
                "certificates",
                Severity.CRITICAL if has_expired else Severity.WARNING,
                aspect="certificates",
                patience=RETRIES,  # most are renewed as soon as they are found
            )
        if (backed_up := cluster.condition(BACKED_UP)).status is False:
            is_late = backed_up.reason == "Overdue"
            yield Finding(
                cluster,
                "BackupOverdue" if is_late else "BackupFailed",
                "has an overdue backup" if is_late else "has a failed backup",
                backed_up.message,
                "Take a snapshot",
                "snapshots",
                aspect="backups",
                patience=0 if is_late else RETRIES,
            )


def _of_kubeconfigs() -> Iterator[Finding]:
    imported = Cluster.objects.filter(provider_name=Cluster.IMPORTED, deleted_at=None).order_by()
    digests = set(imported.values_list("connection_digest", flat=True))
    for digest in _ends.keys() - digests:
        del _ends[digest]
    unread = imported.filter(connection_digest__in=digests - _ends.keys())
    for cluster in unread.only("stored_connection", "connection_digest"):
        _ends[cluster.connection_digest] = connection.expires_at if (connection := cluster.connection) else None
    soon = timezone.now() + KUBECONFIG_NOTICE
    ending = {digest: end for digest, end in _ends.items() if end and end < soon}
    for cluster in briefly(imported.filter(connection_digest__in=ending)):
        yield Finding(
            cluster,
            "KubeconfigExpiring",
            "has a kubeconfig that expires soon",
            f"Its credential ends on {ending[cluster.connection_digest]:%Y-%m-%d at %H:%M} UTC.",
            "Replace the kubeconfig",
            "edit",
            aspect="certificates",
            patience=RETRIES,  # one that has ended already makes the cluster unavailable instead
        )


def _of_quotas() -> Iterator[Finding]:
    """Only of namespaces: a project cannot be nearly full unless one of its namespaces is."""
    rows = Namespace.objects.filter(~Q(used={}), deleted_at=None, detached=False).order_by()
    tight = [uid for uid, hard, used in rows.values_list("pk", "hard", "used") if _is_tight(hard, used)]
    for record in briefly(rows.filter(pk__in=tight), "hard", "used"):
        full = [each for each in usage.of_namespace(record) if _is_at(NEARLY_FULL_PERCENT, each.consumed, each.limit)]
        figures = (f"{each.title}: {each.shown['consumed']} of {each.shown['limit']}" for each in full)
        yield Finding(
            record,
            "QuotaNearlyFull",
            "has nearly used up its quota",
            f"{'; '.join(figures)} in use.",
            "Raise the quota",
            "edit",
            aspect="quota",
            patience=RETRIES,  # a rolling update takes more for a moment
            is_muted=not full,
        )


def _is_tight(hard: amounts.Hard, used: amounts.Hard) -> bool:
    consumed = amounts.by_key(used)
    return any(_is_at(RELIEVED_PERCENT, consumed.get(key, 0), limit) for key, limit in amounts.by_key(hard).items())


def _is_at(percent: int, consumed: int, limit: int | None) -> bool:
    """A limit of zero forbids a thing, and is never full."""
    return bool(limit and 100 * consumed >= percent * limit)
