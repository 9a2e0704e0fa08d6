"""Whether one cluster's ranges would take traffic that is meant for another. Pure."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from .endpoints import TunnelEndpoint
from .values import Network, as_network

#: Peers route pods' ranges and nodes' addresses into a tunnel. What is "needed" must stay outside every tunnel.
Use = Literal["pods", "nodes", "needed"]
#: Two sites that Moorage knows nothing else of may well number their nodes alike.
MAY_OVERLAP = ({"nodes"}, {"needed"})


@dataclass(frozen=True)
class Claim:
    network: Network
    use: Use
    owner: str
    #: Where in the owner's spec it stands.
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


def claims(owner: str, cidrs: Iterable[str], ends: Iterable[TunnelEndpoint], needed: Iterable[str]) -> Iterator[Claim]:
    def of(texts: Iterable[str], use: Use, field: str) -> Iterator[Claim]:
        return (Claim(network, use, owner, field) for text in texts if (network := as_network(text)))

    yield from of(cidrs, "pods", "cidrs")
    yield from of(needed, "needed", "cluster")
    for number, end in enumerate(ends):
        yield from of(end.subnets, "pods", f"endpoints.{number}.subnets")
        yield from of(end.node_subnets, "nodes", f"endpoints.{number}.nodeSubnets")


def between(own: Iterable[Claim], others: Iterable[Claim]) -> list[Overlap]:
    """The first for each other owner. Ranges nest or are apart, so one pass in order finds them."""
    sided = [*((claim, True) for claim in own), *((claim, False) for claim in others)]
    sided.sort(key=lambda each: (each[0].network.version, each[0].network.network_address, each[0].network.prefixlen))
    found: dict[str, Overlap] = {}
    around: list[tuple[Claim, bool]] = []
    for claim, is_own in sided:
        around = [each for each in around if claim.network.network_address in each[0].network]
        for outer, outer_is_own in around:
            if is_own != outer_is_own and {claim.use, outer.use} not in MAY_OVERLAP:
                overlap = Overlap(claim, outer) if is_own else Overlap(outer, claim)
                found.setdefault(overlap.other.owner, overlap)
        if not any((outer.owner, outer.use) == (claim.owner, claim.use) for outer, _ in around):
            around.append((claim, is_own))
    return list(found.values())
