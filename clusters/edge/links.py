"""What the layer that sets up tunnels on hosts builds on."""

from collections.abc import Callable
from dataclasses import replace

from django.utils import timezone

from clusters.pki import certificates
from console.core.reconcile.run import Run

from . import credentials, signing
from .endpoints import TunnelEndpoint
from .mesh import Link, Mesh
from .models import Certificate, EdgeCluster

__all__ = ["Link", "TunnelEndpoint", "authority_of", "installers", "is_current", "issue", "links_of", "revocation_list"]

#: Each is called for an EdgeCluster that stands for a managed cluster, of any provider: once its endpoints are
#: filled in, and again while it is being deleted. It returns the seconds after which to run again, or None.
#: A deletion goes on as soon as each returns, so one that is not done raises Wait.
installers: list[Callable[[EdgeCluster, Run], float | None]] = []
#: A certificate is renewed when this much of its life is left.
RENEWAL_SHARE = 1 / 3


def links_of(edge_cluster: EdgeCluster) -> list[Link]:
    """Each pair of complete endpoints, its own and another cluster's, that share a community.

    Built clusters have only IPv4, so a peer's IPv6 addresses and ranges are left out. So is a peer whose ranges
    have come to overlap this cluster's, which the condition Described then names.
    """
    mesh = Mesh.of(edge_cluster.tenant_id)
    if edge_cluster.deleted_at or edge_cluster.name not in mesh.clusters:
        return []
    links = (Link(_ipv4(link.own), _ipv4(link.peer)) for link in mesh.links_of(edge_cluster.name))
    return [link for link in links if not (link.own.lacks or link.peer.lacks)]


def authority_of(edge_cluster: EdgeCluster) -> str:
    return credentials.authority_of(edge_cluster.tenant).certificate


def issue(edge_cluster: EdgeCluster, endpoint_name: str) -> tuple[str, str]:
    """A certificate and its RSA key. Earlier ones stay valid, until the endpoint is gone or they are revoked."""
    if endpoint_name not in {end.name for end in edge_cluster.ends}:
        raise ValueError(f"'{endpoint_name}' is not an endpoint of '{edge_cluster}'.")
    key = signing.new_key()
    pair = certificates.pair_of(credentials.certify(edge_cluster, endpoint_name, key.public_key()), key)
    return pair.certificate, pair.key


def revocation_list(edge_cluster: EdgeCluster) -> str:
    return credentials.revocation_list(edge_cluster.tenant)


def is_current(edge_cluster: EdgeCluster, certificate_pem: str) -> bool:
    """False for one that is revoked, due for renewal, or not this cluster's."""
    try:
        fingerprint = signing.fingerprint(signing.load(certificate_pem))
    except ValueError:
        return False
    record = Certificate.objects.valid().filter(edge_cluster=edge_cluster, fingerprint=fingerprint).first()
    return bool(record and record.expires_at - timezone.now() > (record.expires_at - record.created_at) * RENEWAL_SHARE)


def _ipv4(end: TunnelEndpoint) -> TunnelEndpoint:
    def kept(values: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(each for each in values if ":" not in each)

    return replace(
        end, public_addresses=kept(end.public_addresses), subnets=kept(end.subnets), node_subnets=kept(end.node_subnets)
    )
