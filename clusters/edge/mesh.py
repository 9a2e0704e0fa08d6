"""One tenant's edge clusters and communities, and who connects to whom."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from clusters.models import Cluster
from console.core.resource.queue import wake_all

from . import overlaps
from .endpoints import TunnelEndpoint
from .models import Community, EdgeCluster


@dataclass(frozen=True)
class Link:
    own: TunnelEndpoint
    peer: TunnelEndpoint


@dataclass
class Mesh:
    clusters: dict[str, EdgeCluster]
    #: The members of each, by its name.
    communities: dict[str, list[str]]

    @classmethod
    def of(cls, tenant_uid: object) -> Self:
        communities = Community.objects.filter(tenant_id=str(tenant_uid)).values_list("name", "members")
        clusters = EdgeCluster.mesh_of(tenant_uid).select_related("tenant", "cluster__tenant")
        return cls({each.name: each for each in clusters.defer(*Cluster.slow_columns("cluster"))}, dict(communities))

    @cached_property
    def ends(self) -> dict[str, TunnelEndpoint]:
        """The complete ones, by name."""
        return {end.name: end for cluster in self.clusters.values() for end in cluster.ends if not end.lacks}

    def communities_of(self, name: str) -> dict[str, list[str]]:
        """Those that hold one of a cluster's endpoints."""
        own = {each["name"] for each in self.clusters[name].endpoints}
        return {title: members for title, members in self.communities.items() if own.intersection(members)}

    def peers_of(self, name: str) -> list[TunnelEndpoint]:
        """The other clusters' complete endpoints in those communities, except where their ranges overlap its own."""
        members = {member for members in self.communities_of(name).values() for member in members}
        found = [self.ends[each] for each in sorted(members & self.ends.keys()) if self.ends[each].cluster_name != name]
        own, others = self.clusters[name], [self.clusters[each] for each in {end.cluster_name for end in found}]
        # Only a managed cluster can come to overlap another, since every other change is checked first.
        theirs = [claim for other in others if own.cluster_id or other.cluster_id for claim in other.claims()]
        unsafe = {overlap.other.owner for overlap in overlaps.between(own.claims(), theirs)} if theirs else set()
        return [end for end in found if end.cluster_name not in unsafe]

    def links_of(self, name: str) -> list[Link]:
        pairs = set(self._pairs(name, {end.name for end in self.peers_of(name)}))
        return [Link(self.ends[own], self.ends[peer]) for own, peer in sorted(pairs)]

    def _pairs(self, name: str, peers: set[str]) -> Iterator[tuple[str, str]]:
        for members in self.communities_of(name).values():
            own = [each for each in members if each in self.ends and self.ends[each].cluster_name == name]
            yield from ((each, peer) for peer in peers.intersection(members) for each in own)


def wake_linked(tenant_uid: object) -> None:
    """Those that stand for a managed cluster. Members ask for themselves, every ten seconds."""
    wake_all(EdgeCluster.objects.filter(tenant_id=str(tenant_uid), cluster__isnull=False))
