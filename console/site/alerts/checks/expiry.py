"""Checks for what works now but soon will not: certificates, backups, kubeconfigs, tokens and releases."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from django.db.models import F, Q
from django.utils import timezone

from clusters.models import Cluster
from console.core.models import Token
from console.site.alerts.findings import RETRY_DELAY, Alert, Finding
from console.site.alerts.models import Severity
from console.site.queries import defer_slow, has_condition
from nodes.engine.certificates.table import VALID
from nodes.engine.snapshots.schedule import BACKED_UP
from nodes.models import KubernetesRelease

from .scan import Scan

# These have a delay because most certificates are renewed as soon as they are found, and because an expired
# kubeconfig is reported as an unavailable cluster instead.
expiry_alert = partial(Alert, aspect="certificates", delay=RETRY_DELAY)
CERTIFICATE_EXPIRING = expiry_alert(
    "CertificateExpiring", "has a certificate that expires soon", "Rotate certificates", "certificates"
)
CERTIFICATE_EXPIRED = expiry_alert(
    "CertificateExpired", "has an expired certificate", "Rotate certificates", "certificates", Severity.CRITICAL
)
KUBECONFIG_EXPIRING = expiry_alert(
    "KubeconfigExpiring", "has a kubeconfig that expires soon", "Replace the kubeconfig", "edit"
)
BACKUP_OVERDUE = Alert("BackupOverdue", "has an overdue backup", "Take a snapshot", "snapshots", aspect="backups")
BACKUP_FAILED = replace(BACKUP_OVERDUE, reason="BackupFailed", predicate="has a failed backup", delay=RETRY_DELAY)
END_OF_LIFE_NEAR = Alert("EndOfLifeNear", "runs a Kubernetes that ends soon", "Upgrade it", "edit", aspect="support")
END_OF_LIFE = replace(END_OF_LIFE_NEAR, reason="EndOfLife", predicate="runs a Kubernetes past its end of life")
TOKEN_EXPIRING = Alert("TokenExpiring", "expires soon", "Rotate it", "rotate", aspect="expiry")
KUBECONFIG_NOTICE = timedelta(days=14)

#: When each imported kubeconfig expires, by its digest. It is cached because decrypting and parsing is slow.
_expiry_by_digest: dict[str, datetime | None] = {}


def check_certificates(scan: Scan) -> Iterator[Finding]:
    for cluster in defer_slow(Cluster.objects.filter(has_condition(VALID, False), deleted_at=None, custody="")):
        valid = cluster.condition(VALID)
        alert = CERTIFICATE_EXPIRED if valid.reason == "Expired" else CERTIFICATE_EXPIRING
        yield Finding(alert, cluster, valid.message, is_muted=cluster.pk in scan.unavailable_clusters)


def check_backups(scan: Scan) -> Iterator[Finding]:
    for cluster in defer_slow(Cluster.objects.filter(has_condition(BACKED_UP, False), deleted_at=None, custody="")):
        backed_up = cluster.condition(BACKED_UP)
        alert = BACKUP_OVERDUE if backed_up.reason == "Overdue" else BACKUP_FAILED
        yield Finding(alert, cluster, backed_up.message, is_muted=cluster.pk in scan.unavailable_clusters)


def check_releases(scan: Scan) -> Iterator[Finding]:
    """Only for the clusters that Moorage builds. A vendor may support its own for longer."""
    today, catalogue = timezone.localdate(), KubernetesRelease.catalogue()
    ending = [re.escape(entry.minor) for entry in catalogue.entries if entry.support_warning(today)]
    rows = Cluster.objects.filter(provider_name=Cluster.ENGINE, deleted_at=None, custody="").order_by()
    for cluster in defer_slow(rows.filter(running_version__regex=rf"^v?({'|'.join(ending)})\.")):
        if entry := catalogue.get(cluster.running_version.removeprefix("v")):
            alert = END_OF_LIFE if entry.end_of_life < today else END_OF_LIFE_NEAR
            yield Finding(alert, cluster, entry.support_warning(today))


def check_tokens(scan: Scan) -> Iterator[Finding]:
    """Only those of service accounts that are in use, since no person sees such a token fail."""
    in_use = Token.objects.filter(Token.in_phase("Active"), ends_at=None, user__is_active=True).exclude(
        last_used_at=None
    )
    ending = Q(created_at__lt=timezone.now() + KUBECONFIG_NOTICE - F("ttl_days") * timedelta(days=1))
    for token in (
        in_use.filter(ending, ttl_days__gt=KUBECONFIG_NOTICE.days).exclude(service_account_name="").for_display()
    ):
        yield Finding(TOKEN_EXPIRING, token, f"{token.user} uses it, until {token.expires_at:%Y-%m-%d at %H:%M} UTC.")


def check_kubeconfigs(scan: Scan) -> Iterator[Finding]:
    imported = Cluster.objects.filter(provider_name=Cluster.IMPORTED, deleted_at=None).order_by()
    digests = set(imported.values_list("connection_digest", flat=True))
    for digest in _expiry_by_digest.keys() - digests:
        del _expiry_by_digest[digest]
    if uncached := digests - _expiry_by_digest.keys():
        for cluster in imported.filter(connection_digest__in=uncached).only("stored_connection", "connection_digest"):
            connection = cluster.connection
            _expiry_by_digest[cluster.connection_digest] = connection.expires_at if connection else None
    soon = timezone.now() + KUBECONFIG_NOTICE
    expiring = {digest: expiry for digest, expiry in _expiry_by_digest.items() if expiry and expiry < soon}
    for cluster in defer_slow(imported.filter(connection_digest__in=expiring)) if expiring else ():
        cause = f"Its credential expires on {expiring[cluster.connection_digest]:%Y-%m-%d at %H:%M} UTC."
        yield Finding(KUBECONFIG_EXPIRING, cluster, cause, is_muted=cluster.pk in scan.unavailable_clusters)
