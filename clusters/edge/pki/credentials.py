"""Issues and revokes a mesh's join tokens and certificates. Each action leaves an event and an audit entry."""

import secrets
from collections.abc import Sequence

from cryptography import x509
from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now

from clusters.edge.models import Authority, Certificate, EdgeCluster
from clusters.edge.models.certificates import CertificateQuerySet
from clusters.edge.values.endpoints import CLIENT_NAME, ORGANIZATION
from clusters.pki import certificates as pki
from console.core.live import publish
from console.core.models import Event, Tenant, User
from console.core.resource import status, writes
from console.core.resource.queue import wake
from console.core.values.problems import Conflict, Invalid, Problem

from . import signing

MAX_NAMED_IN_EVENT = 5


def authority_of(tenant: Tenant) -> Authority:
    """Return the tenant's mesh authority, creating it on first use."""
    if found := Authority.objects.filter(tenant=tenant).first():
        return found
    return Authority.objects.get_or_create(tenant=tenant, defaults=signing.new_authority(tenant.name).model_dump())[0]


def new_token(actor: User, edge_cluster: EdgeCluster) -> EdgeCluster:
    """Replace the join token. The caller may show the new one to the user, this once."""
    writes.require_change(actor, edge_cluster)
    if edge_cluster.uses_engine:
        raise Conflict("Moorage sets up this cluster's tunnels itself, so it needs no join token.")
    authority_of(edge_cluster.tenant)  # created now, since a member fetches it with a five-second timeout
    with writes.editing(actor, edge_cluster) as current:
        current.token = secrets.token_urlsafe(32)
        return writes.save(actor, current, reason="Issued a join token")


def revoke_token(actor: User, edge_cluster: EdgeCluster) -> None:
    with writes.editing(actor, edge_cluster) as current:
        if current.has_valid_token:
            status.write(current, token_expires_at=None)
            Event.record(current, "Revoked", "Revoked the join token", actor=actor)
            wake(current)


def certify(
    edge_cluster: EdgeCluster,
    name: str,
    key: pki.PublicKey,
    organization: str = ORGANIZATION,
    hosts: Sequence[str] = (),
) -> x509.Certificate:
    """Sign a certificate for the edge cluster, and record it so that it can be revoked."""
    authority, days = authority_of(edge_cluster.tenant), settings.MOORAGE.edge.certificate_days
    certificate = signing.sign(authority.pair, signing.subject(name, organization), key, hosts, days)
    with writes.editing(None, edge_cluster):  # locked, so that a concurrent "revoke all" cannot miss it
        record = Certificate.objects.create(
            authority=authority,
            edge_cluster=edge_cluster,
            name=name,
            serial=f"{certificate.serial_number:x}",
            fingerprint=signing.fingerprint(certificate),
            expires_at=certificate.not_valid_after_utc,
        )
        Event.record(edge_cluster, "Signed", f"Signed the certificate {record}", changes=[])
        publish.refresh_page(edge_cluster)
    return certificate


def revoke(actor: User, edge_cluster: EdgeCluster, serial: str = "") -> None:
    """Revoke one certificate or, without a serial, all certificates and the join token."""
    with writes.editing(actor, edge_cluster) as current:
        chosen = Certificate.objects.filter(edge_cluster=current)
        if serial:
            chosen = chosen.filter(serial=serial.lower().replace(":", "").lstrip("0"))
            if not chosen.exists():
                raise Invalid(Problem("serial", f"'{current}' has no certificate with this serial."))
        else:
            revoke_token(actor, current)
        revoke_certificates(current, chosen, actor)
        clients = Certificate.objects.valid().filter(edge_cluster=current, name=f"{current.name}.{CLIENT_NAME}")
        if not clients.exists():
            status.write(current, enrolled_at=None, refusal="")
            wake(current)


def revoke_certificates(
    edge_cluster: EdgeCluster, certificates: CertificateQuerySet, actor: User | None = None
) -> None:
    if not certificates.valid().exists():
        return
    with writes.tenant_lock(edge_cluster):
        revoked = list(certificates.valid())
        certificates.valid().update(revoked_at=Now())
        more = f" and {len(revoked) - MAX_NAMED_IN_EVENT} more" if revoked[MAX_NAMED_IN_EVENT:] else ""
        named = ", ".join(map(str, revoked[:MAX_NAMED_IN_EVENT]))
        Event.record(edge_cluster, "Revoked", f"Revoked {named}{more}", actor=actor, changes=[])
        publish.refresh_page(edge_cluster)
        EdgeCluster.wake_linked(edge_cluster.tenant_id)


def revocation_list(tenant: Tenant) -> str:
    """Return the CRL. It is reissued only after a revocation, or once half of its lifetime has passed."""
    authority_of(tenant)
    with transaction.atomic():
        authority = Authority.objects.select_for_update(no_key=True).get(tenant=tenant)
        revoked, last = authority.certificates.exclude(revoked_at=None), authority.revocation_list
        count = revoked.count()
        if not last or count != authority.revoked_count or signing.needs_renewal(last):
            entries = [
                (record.serial, record.revoked_at)
                for record in revoked.filter(expires_at__gt=Now())
                if record.revoked_at
            ]
            authority.revocation_list = signing.revocation_list(authority.pair, entries, last)
            authority.revoked_count = count
            authority.save(update_fields=["revocation_list", "revoked_count"])
    return authority.revocation_list
