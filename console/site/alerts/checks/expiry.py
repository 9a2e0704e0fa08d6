"""Checks for what works now but soon will not: certificates, backups, kubeconfigs and quotas."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from clusters.models import Cluster
from console.site.alerts.findings import RETRY_DELAY, Finding
from console.site.alerts.models import Severity
from console.site.queries import defer_slow, has_condition
from nodes.engine.certificates.table import VALID
from nodes.engine.snapshots.schedule import BACKED_UP
from tenancy.models import Namespace
from tenancy.projects import usage
from tenancy.values import amounts

from .scan import Scan

KUBECONFIG_NOTICE = timedelta(days=14)
# The two differ, so that usage which hovers around one threshold is not raised again and again.
QUOTA_RAISE_PERCENT = 90
QUOTA_CLEAR_PERCENT = 85

#: When each imported kubeconfig expires, by its digest. It is cached because decrypting and parsing is slow.
_expiry_by_digest: dict[str, datetime | None] = {}


def check_certificates(scan: Scan) -> Iterator[Finding]:
    for cluster in defer_slow(Cluster.objects.filter(has_condition(VALID, False), deleted_at=None, custody="")):
        valid = cluster.condition(VALID)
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
            delay=RETRY_DELAY,  # most certificates are renewed as soon as they are found
            is_muted=cluster.pk in scan.unavailable_clusters,
        )


def check_backups(scan: Scan) -> Iterator[Finding]:
    for cluster in defer_slow(Cluster.objects.filter(has_condition(BACKED_UP, False), deleted_at=None, custody="")):
        backed_up = cluster.condition(BACKED_UP)
        is_overdue = backed_up.reason == "Overdue"
        yield Finding(
            cluster,
            "BackupOverdue" if is_overdue else "BackupFailed",
            "has an overdue backup" if is_overdue else "has a failed backup",
            backed_up.message,
            "Take a snapshot",
            "snapshots",
            aspect="backups",
            delay=0 if is_overdue else RETRY_DELAY,
            is_muted=cluster.pk in scan.unavailable_clusters,
        )


def check_kubeconfigs(scan: Scan) -> Iterator[Finding]:
    imported = Cluster.objects.filter(provider_name=Cluster.IMPORTED, deleted_at=None).order_by()
    digests = set(imported.values_list("connection_digest", flat=True))
    for digest in _expiry_by_digest.keys() - digests:
        del _expiry_by_digest[digest]
    uncached = imported.filter(connection_digest__in=digests - _expiry_by_digest.keys())
    for cluster in uncached.only("stored_connection", "connection_digest"):
        connection = cluster.connection
        _expiry_by_digest[cluster.connection_digest] = connection.expires_at if connection else None
    soon = timezone.now() + KUBECONFIG_NOTICE
    expiring = {digest: expiry for digest, expiry in _expiry_by_digest.items() if expiry and expiry < soon}
    for cluster in defer_slow(imported.filter(connection_digest__in=expiring)):
        yield Finding(
            cluster,
            "KubeconfigExpiring",
            "has a kubeconfig that expires soon",
            f"Its credential expires on {expiring[cluster.connection_digest]:%Y-%m-%d at %H:%M} UTC.",
            "Replace the kubeconfig",
            "edit",
            aspect="certificates",
            delay=RETRY_DELAY,  # an expired kubeconfig is reported as an unavailable cluster instead
            is_muted=cluster.pk in scan.unavailable_clusters,
        )


def check_quotas(scan: Scan) -> Iterator[Finding]:
    """Checks only namespaces, since a project cannot be nearly full unless one of its namespaces is."""
    rows = Namespace.objects.filter(~Q(used={}), deleted_at=None, detached=False).order_by()
    uids = [uid for uid, hard, used in rows.values_list("pk", "hard", "used") if _is_above_clear_level(hard, used)]
    for namespace in defer_slow(rows.filter(pk__in=uids), "hard", "used"):
        nearly_full = [
            f"{line.title}: {line.shown['consumed']} of {line.shown['limit']}"
            for line in usage.of_namespace(namespace)
            if _has_reached(QUOTA_RAISE_PERCENT, line.consumed, line.limit)
        ]
        yield Finding(
            namespace,
            "QuotaNearlyFull",
            "has nearly used up its quota",
            f"{'; '.join(nearly_full)} in use.",
            "Raise the quota",
            "edit",
            aspect="quota",
            delay=RETRY_DELAY,  # a rolling update briefly uses more
            is_muted=not nearly_full,
        )


def _is_above_clear_level(hard: amounts.Hard, used: amounts.Hard) -> bool:
    consumed, limits = amounts.by_key(used), amounts.by_key(hard)
    return any(_has_reached(QUOTA_CLEAR_PERCENT, consumed.get(key, 0), limit) for key, limit in limits.items())


def _has_reached(percent: int, consumed: int, limit: int | None) -> bool:
    """A limit of zero forbids the resource, and never counts as full."""
    return bool(limit and 100 * consumed >= percent * limit)
