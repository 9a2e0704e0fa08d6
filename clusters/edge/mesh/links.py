"""The mesh's interface for the engine, which sets up the tunnels on hosts."""

from collections.abc import Callable
from dataclasses import replace

from django.utils import timezone

from clusters.edge.mesh.graph import Link, Mesh
from clusters.edge.models import Certificate, EdgeCluster
from clusters.edge.pki import credentials, signing
from clusters.edge.values.endpoints import TunnelEndpoint
from clusters.pki import certificates
from console.core.reconcile.run import Run

__all__ = ["Link", "TunnelEndpoint", "authority_of", "installers", "is_current", "issue", "links_of", "revocation_list"]

#: An installer sets up tunnels on hosts. Append one at startup. The reconciler calls it for the EdgeCluster of each
#: managed cluster, of any provider: after deriving its endpoints, and again during its deletion. It must be safe to
#: repeat, and returns the seconds until its next run, or None. A deletion continues as soon as it returns, so it must
#: raise Wait until the tunnels are down.
installers: list[Callable[[EdgeCluster, Run], float | None]] = []
#: A certificate is renewed when this much of its life is left.
RENEWAL_SHARE = 1 / 3


def links_of(edge_cluster: EdgeCluster) -> list[Link]:
    """Return each pair of complete endpoints, this cluster's and another's, that share a community.

    Built clusters have only IPv4, so a peer's IPv6 addresses and ranges are left out. So is a peer whose ranges
    have come to overlap this cluster's, which the condition Described then names.
    """
    mesh = Mesh.of(edge_cluster.tenant_id)
    if edge_cluster.deleted_at or edge_cluster.name not in mesh.clusters:
        return []
    links = (Link(_ipv4(link.own), _ipv4(link.peer)) for link in mesh.links_of(edge_cluster.name))
    return [link for link in links if not (link.own.missing or link.peer.missing)]


def authority_of(edge_cluster: EdgeCluster) -> str:
    return credentials.authority_of(edge_cluster.tenant).certificate


def issue(edge_cluster: EdgeCluster, endpoint_name: str) -> tuple[str, str]:
    """Return a new certificate and its RSA key. Earlier ones stay valid until revoked, or the endpoint is gone."""
    if endpoint_name not in {endpoint.name for endpoint in edge_cluster.tunnel_endpoints}:
        raise ValueError(f"'{endpoint_name}' is not an endpoint of '{edge_cluster}'.")
    key = signing.new_key()
    pair = certificates.pair_of(credentials.certify(edge_cluster, endpoint_name, key.public_key()), key)
    return pair.certificate, pair.key


def revocation_list(edge_cluster: EdgeCluster) -> str:
    return credentials.revocation_list(edge_cluster.tenant)


def is_current(edge_cluster: EdgeCluster, certificate_pem: str) -> bool:
    """Whether the certificate is this cluster's, is valid, and is not yet due for renewal."""
    try:
        fingerprint = signing.fingerprint(signing.load_certificate(certificate_pem))
    except ValueError:
        return False
    record = Certificate.objects.valid().filter(edge_cluster=edge_cluster, fingerprint=fingerprint).first()
    if not record:
        return False
    return record.expires_at - timezone.now() > (record.expires_at - record.created_at) * RENEWAL_SHARE


def _ipv4(endpoint: TunnelEndpoint) -> TunnelEndpoint:
    def only_ipv4(values: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(value for value in values if ":" not in value)

    return replace(
        endpoint,
        public_addresses=only_ipv4(endpoint.public_addresses),
        subnets=only_ipv4(endpoint.subnets),
        node_subnets=only_ipv4(endpoint.node_subnets),
    )
