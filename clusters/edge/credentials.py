"""Hands out and revokes a mesh's tokens and certificates. Each time leaves an event and an audit entry."""

import secrets
from collections.abc import Sequence

from cryptography import x509
from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now

from clusters.pki import certificates as pki
from console.core.live import publish
from console.core.models import Event, Tenant, User
from console.core.resource import status, writes
from console.core.resource.queue import wake
from console.core.values.problems import Conflict, Invalid, Problem

from . import mesh, signing
from .endpoints import CLIENT_NAME, ORGANIZATION
from .models import Authority, Certificate, EdgeCluster
from .models.certificates import CertificateQuerySet

MAX_NAMED = 5


def authority_of(tenant: Tenant) -> Authority:
    """Made on first use."""
    if found := Authority.objects.filter(tenant=tenant).first():
        return found
    return Authority.objects.get_or_create(tenant=tenant, defaults=signing.new_authority(tenant.name).model_dump())[0]


def new_token(actor: User, edge_cluster: EdgeCluster) -> EdgeCluster:
    """It replaces the last one. The caller may show it, this once."""
    writes.require_change(actor, edge_cluster)
    if edge_cluster.is_built_here:
        raise Conflict("Moorage sets up this cluster's tunnels itself, so it needs no join token.")
    authority_of(edge_cluster.tenant)  # a member asks for it first, and gives up after five seconds
    with writes.editing(actor, edge_cluster) as current:
        current.token = secrets.token_urlsafe(32)
        return writes.save(actor, current, reason="Issued a join token")


def revoke_token(actor: User, edge_cluster: EdgeCluster) -> None:
    with writes.editing(actor, edge_cluster) as current:
        if current.has_live_token:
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
    authority, days = authority_of(edge_cluster.tenant), settings.MOORAGE.edge.certificate_days
    certificate = signing.sign(authority.pair, signing.subject(name, organization), key, hosts, days)
    with writes.editing(None, edge_cluster):  # so that it cannot slip past a revocation of all
        record = Certificate.objects.create(
            authority=authority,
            edge_cluster=edge_cluster,
            name=name,
            serial=f"{certificate.serial_number:x}",
            fingerprint=signing.fingerprint(certificate),
            expires_at=certificate.not_valid_after_utc,
        )
        Event.record(edge_cluster, "Signed", f"Signed the certificate {record}", changes=[])
        publish.touched(edge_cluster)
    return certificate


def revoke(actor: User, edge_cluster: EdgeCluster, serial: str = "") -> None:
    """One certificate or, with no serial, all of them and the token."""
    with writes.editing(actor, edge_cluster) as current:
        chosen = Certificate.objects.filter(edge_cluster=current)
        if not serial:
            revoke_token(actor, current)
        elif not (chosen := chosen.filter(serial=serial.lower().replace(":", "").lstrip("0"))).exists():
            raise Invalid(Problem("serial", f"'{current}' has no certificate with this serial."))
        withdraw(current, chosen, actor)
        clients = Certificate.objects.valid().filter(edge_cluster=current, name=f"{current.name}.{CLIENT_NAME}")
        if not clients.exists():
            status.write(current, enrolled_at=None, refusal="")
            wake(current)


def withdraw(edge_cluster: EdgeCluster, certificates: CertificateQuerySet, actor: User | None = None) -> None:
    if not certificates.valid().exists():
        return
    with writes.exclusively(edge_cluster):
        going = list(certificates.valid())
        certificates.valid().update(revoked_at=Now())
        more = f" and {len(going) - MAX_NAMED} more" if going[MAX_NAMED:] else ""
        named = ", ".join(map(str, going[:MAX_NAMED]))
        Event.record(edge_cluster, "Revoked", f"Revoked {named}{more}", actor=actor, changes=[])
        publish.touched(edge_cluster)
        mesh.wake_linked(edge_cluster.tenant_id)


def revocation_list(tenant: Tenant) -> str:
    """The same text until a certificate is revoked, or half of the list's life is over."""
    authority_of(tenant)
    with transaction.atomic():
        authority = Authority.objects.select_for_update(no_key=True).get(tenant=tenant)
        revoked, last = authority.certificates.exclude(revoked_at=None), authority.revocation_list
        count = revoked.count()
        if not last or count != authority.revoked_count or signing.is_near_its_end(last):
            entries = [
                (each.serial, each.revoked_at) for each in revoked.filter(expires_at__gt=Now()) if each.revoked_at
            ]
            authority.revocation_list = signing.revocation_list(authority.pair, entries, last)
            authority.revoked_count = count
            authority.save(update_fields=["revocation_list", "revoked_count"])
    return authority.revocation_list
