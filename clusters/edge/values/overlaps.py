"""Finds ranges of one cluster that would capture traffic meant for another."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from clusters.edge.values.addresses import Network, as_network

from .endpoints import TunnelEndpoint

#: Peers route pods' ranges and nodes' addresses into a tunnel. A "needed" address must stay outside every tunnel.
Use = Literal["pods", "nodes", "needed"]
#: Two sites that Moorage does not manage may well use the same node addresses.
MAY_OVERLAP = ({"nodes"}, {"needed"})


@dataclass(frozen=True)
class Claim:
    """A range that an edge cluster uses."""

    network: Network
    use: Use
    owner: str
    #: The field of the owner's spec that holds it.
    field: str

    def __str__(self) -> str:
        if self.network.num_addresses == 1:
            return f"the address {self.network.network_address} of '{self.owner}'"
        return f"the range {self.network} of '{self.owner}'"


@dataclass(frozen=True)
class Overlap:
    own: Claim
    other: Claim

    def __str__(self) -> str:
        cuts_off = "needed" in (self.own.use, self.other.use)
        why = "That would cut nodes off." if cuts_off else "In a mesh, each range belongs to one cluster."
        return f"T{str(self.own)[1:]} overlaps {self.other}. {why}"


def claims(
    owner: str, cidrs: Iterable[str], endpoints: Iterable[TunnelEndpoint], needed: Iterable[str]
) -> Iterator[Claim]:
    def of(texts: Iterable[str], use: Use, field: str) -> Iterator[Claim]:
        return (Claim(network, use, owner, field) for text in texts if (network := as_network(text)))

    yield from of(cidrs, "pods", "cidrs")
    yield from of(needed, "needed", "cluster")
    for number, endpoint in enumerate(endpoints):
        yield from of(endpoint.subnets, "pods", f"endpoints.{number}.subnets")
        yield from of(endpoint.node_subnets, "nodes", f"endpoints.{number}.nodeSubnets")


def between(own: Iterable[Claim], others: Iterable[Claim]) -> list[Overlap]:
    """Return the first overlap with each other owner. Ranges nest or are disjoint, so one sorted pass finds all."""

    def order(entry: tuple[Claim, bool]) -> tuple[Any, ...]:
        network = entry[0].network
        return network.version, network.network_address, network.prefixlen

    entries = [(claim, True) for claim in own] + [(claim, False) for claim in others]
    found: dict[str, Overlap] = {}
    enclosing: list[tuple[Claim, bool]] = []
    for claim, is_own in sorted(entries, key=order):
        enclosing = [entry for entry in enclosing if claim.network.network_address in entry[0].network]
        for outer, outer_is_own in enclosing:
            if is_own != outer_is_own and {claim.use, outer.use} not in MAY_OVERLAP:
                overlap = Overlap(claim, outer) if is_own else Overlap(outer, claim)
                found.setdefault(overlap.other.owner, overlap)
        if not any((outer.owner, outer.use) == (claim.owner, claim.use) for outer, _ in enclosing):
            enclosing.append((claim, is_own))
    return list(found.values())
