"""A snapshot of one tenant's edge clusters and communities, which says which endpoints connect."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

from clusters.edge.models import Community, EdgeCluster
from clusters.edge.values import overlaps
from clusters.edge.values.endpoints import TunnelEndpoint
from clusters.models import Cluster


@dataclass(frozen=True)
class Link:
    own: TunnelEndpoint
    peer: TunnelEndpoint


@dataclass
class Mesh:
    clusters: dict[str, EdgeCluster]
    #: Each community's members, by its name.
    communities: dict[str, list[str]]

    @classmethod
    def of(cls, tenant_uid: object) -> Self:
        communities = Community.objects.filter(tenant_id=str(tenant_uid)).values_list("name", "members")
        clusters = EdgeCluster.in_mesh(tenant_uid).select_related("tenant", "cluster__tenant")
        return cls(
            {cluster.name: cluster for cluster in clusters.defer(*Cluster.slow_columns("cluster"))}, dict(communities)
        )

    @cached_property
    def endpoints(self) -> dict[str, TunnelEndpoint]:
        """The complete endpoints, by name."""
        return {
            endpoint.name: endpoint
            for cluster in self.clusters.values()
            for endpoint in cluster.tunnel_endpoints
            if not endpoint.missing
        }

    def communities_of(self, name: str) -> dict[str, list[str]]:
        """Return the communities that hold one of the cluster's endpoints."""
        own = {endpoint["name"] for endpoint in self.clusters[name].endpoints}
        return {title: members for title, members in self.communities.items() if own.intersection(members)}

    def peers_of(self, name: str) -> list[TunnelEndpoint]:
        """Return other clusters' endpoints in those communities, except for clusters whose ranges overlap."""
        members = set().union(*self.communities_of(name).values())
        endpoints = [self.endpoints[member] for member in sorted(members & self.endpoints.keys())]
        peers = [endpoint for endpoint in endpoints if endpoint.cluster_name != name]
        own, claims = self.clusters[name], []
        for other in (self.clusters[other_name] for other_name in {peer.cluster_name for peer in peers}):
            # Only a managed cluster can come to overlap another, since admission checks every other change.
            if own.cluster_id or other.cluster_id:
                claims += other.claims()
        overlapping = {overlap.other.owner for overlap in overlaps.between(own.claims(), claims)} if claims else set()
        return [peer for peer in peers if peer.cluster_name not in overlapping]

    def links_of(self, name: str) -> list[Link]:
        own = {endpoint.name for endpoint in self.endpoints.values() if endpoint.cluster_name == name}
        peers = {peer.name for peer in self.peers_of(name)}
        pairs: set[tuple[str, str]] = set()
        for members in self.communities_of(name).values():
            pairs.update(product(own.intersection(members), peers.intersection(members)))
        return [Link(self.endpoints[own_name], self.endpoints[peer]) for own_name, peer in sorted(pairs)]
