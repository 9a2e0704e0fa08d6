"""The tunnels that a mesh's communities ask for, with what is known of each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, product

from .mesh import Mesh
from .models import EdgeCluster
from .models.clusters import CONNECTING, DOWN, UP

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
    is_cut_short: bool


def of(mesh: Mesh, *, community: str = "", cluster: str = "") -> Listing:
    """All, or those of one community or of one cluster. The worst come first."""
    pairs = list(islice(_pairs(mesh, community, cluster), MAX_SHOWN + 1))
    owners = {mesh.ends[name].cluster_name for pair in pairs for name in pair}
    peers = {name: {end.name for end in mesh.peers_of(name)} for name in owners}
    tunnels = []
    for pair in pairs[:MAX_SHOWN]:
        first, second = (Side(name, mesh.clusters[mesh.ends[name].cluster_name]) for name in pair)
        is_withheld = second.name not in peers[first.cluster.name]
        tunnels.append(Tunnel((first, second), DOWN, "Their ranges overlap.") if is_withheld else _seen(first, second))
    return Listing(sorted(tunnels, key=lambda each: WORST_FIRST.index(each.state)), len(pairs) > MAX_SHOWN)


def _pairs(mesh: Mesh, community: str, cluster: str) -> Iterator[tuple[str, str]]:
    seen = set[frozenset[str]]()
    groups: Iterable[list[str]] = [mesh.communities.get(community, [])] if community else mesh.communities.values()
    for members in groups:
        by_cluster: dict[str, list[str]] = {}
        for name in sorted(mesh.ends.keys() & members):
            by_cluster.setdefault(mesh.ends[name].cluster_name, []).append(name)
        for own, other in product([cluster] if cluster else by_cluster, by_cluster):
            for pair in product(by_cluster.get(own, ()), by_cluster[other]) if own != other else ():
                if frozenset(pair) not in seen:
                    seen.add(frozenset(pair))
                    yield pair


def _seen(first: Side, second: Side) -> Tunnel:
    """Where both ends are watched and disagree, the worse is believed."""
    reports = [
        entry
        for own, peer in ((first, second), (second, first))
        for entry in own.cluster.tunnels
        if (entry["own"], entry["peer"]) == (own.name, peer.name)
    ]
    if reports:
        worst = min(reports, key=lambda entry: WORST_FIRST.index(entry["state"]))
        return Tunnel((first, second), worst["state"], worst.get("message", ""), worst.get("since", ""))
    if first.cluster.is_built_here or second.cluster.is_built_here:
        return Tunnel((first, second), PENDING, "Moorage has yet to set it up.")
    return Tunnel((first, second), UNKNOWN, "Moorage builds neither cluster, so it cannot see this tunnel.")
