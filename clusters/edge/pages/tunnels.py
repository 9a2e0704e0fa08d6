"""Lists the tunnels that a mesh's communities call for, with the known state of each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, product

from clusters.edge.mesh.graph import Mesh
from clusters.edge.models import EdgeCluster
from clusters.edge.models.clusters import CONNECTING, DOWN, UP

MAX_SHOWN = 200
PENDING, UNKNOWN = "Pending", "Unknown"
WORST_FIRST = (DOWN, CONNECTING, UP, PENDING, UNKNOWN)


@dataclass(frozen=True)
class Side:
    name: str
    cluster: EdgeCluster


@dataclass(frozen=True)
class Tunnel:
    sides: tuple[Side, Side]
    state: str
    message: str = ""
    since: str = ""


@dataclass(frozen=True)
class Listing:
    tunnels: list[Tunnel]
    is_truncated: bool


def list_tunnels(mesh: Mesh, *, community: str = "", cluster: str = "") -> Listing:
    """List all tunnels, or those of one community or one cluster, with the worst state first."""
    pairs = list(islice(_pairs(mesh, community, cluster), MAX_SHOWN + 1))
    owners = {mesh.endpoints[name].cluster_name for pair in pairs for name in pair}
    peers = {name: {endpoint.name for endpoint in mesh.peers_of(name)} for name in owners}
    tunnels = []
    for pair in pairs[:MAX_SHOWN]:
        first, second = (Side(name, mesh.clusters[mesh.endpoints[name].cluster_name]) for name in pair)
        if second.name in peers[first.cluster.name]:
            tunnels.append(_with_state(first, second))
        else:
            tunnels.append(Tunnel((first, second), DOWN, "Their ranges overlap."))
    return Listing(sorted(tunnels, key=lambda tunnel: WORST_FIRST.index(tunnel.state)), len(pairs) > MAX_SHOWN)


def _pairs(mesh: Mesh, community: str, cluster: str) -> Iterator[tuple[str, str]]:
    seen = set[frozenset[str]]()
    groups: Iterable[list[str]] = [mesh.communities.get(community, [])] if community else mesh.communities.values()
    for members in groups:
        by_cluster: dict[str, list[str]] = {}
        for name in sorted(mesh.endpoints.keys() & members):
            by_cluster.setdefault(mesh.endpoints[name].cluster_name, []).append(name)
        for own, other in product([cluster] if cluster else by_cluster, by_cluster):
            if own == other:
                continue
            for pair in product(by_cluster.get(own, ()), by_cluster[other]):
                if frozenset(pair) not in seen:
                    seen.add(frozenset(pair))
                    yield pair


def _with_state(first: Side, second: Side) -> Tunnel:
    """If both sides report a state and they disagree, the worse one wins."""
    reports = []
    for own, peer in ((first, second), (second, first)):
        reports += [entry for entry in own.cluster.tunnels if (entry["own"], entry["peer"]) == (own.name, peer.name)]
    if reports:
        worst = min(reports, key=lambda entry: WORST_FIRST.index(entry["state"]))
        return Tunnel((first, second), worst["state"], worst.get("message", ""), worst.get("since", ""))
    if first.cluster.uses_engine or second.cluster.uses_engine:
        return Tunnel((first, second), PENDING, "Moorage has not set it up yet.")
    return Tunnel((first, second), UNKNOWN, "Moorage builds neither cluster, so it cannot see this tunnel.")
