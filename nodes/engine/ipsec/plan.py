"""Chooses each endpoint's gateway, and the ranges that the other nodes route through it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, collapse_addresses

from clusters.edge.mesh.links import Link, TunnelEndpoint


@dataclass(frozen=True)
class Member:
    """A node of the cluster."""

    uid: str
    #: The endpoint that the node's pods are behind, and whether the node may be that endpoint's gateway.
    endpoint: str
    may_be_gateway: bool
    is_ready: bool
    #: The node's own address in its pod range.
    address: IPv4Address


@dataclass(frozen=True)
class Assignment:
    """One node's part in the tunnels of its endpoint, `own`."""

    member: Member
    gateway: Member | None
    own: TunnelEndpoint
    peers: tuple[TunnelEndpoint, ...]

    @property
    def is_gateway(self) -> bool:
        return self.member == self.gateway

    @property
    def linked_ranges(self) -> list[IPv4Network]:
        return merged(subnet for peer in self.peers for subnet in peer.subnets)


def assign_gateways(
    members: Sequence[Member], links: Sequence[Link], gateways: Collection[str]
) -> dict[str, Assignment]:
    """Return each node's duty, by uid. `gateways` holds the uids of the current gateways."""
    result: dict[str, Assignment] = {}
    for own in dict.fromkeys(link.own for link in links):
        behind = [member for member in members if member.endpoint == own.name]
        peers = tuple(link.peer for link in links if link.own == own)
        # Moving the gateway interrupts all traffic, so it moves only if its node fails while another is ready.
        candidates = (member for member in behind if member.may_be_gateway)
        gateway = max(candidates, key=lambda member: (member.is_ready, member.uid in gateways), default=None)
        result |= {member.uid: Assignment(member, gateway, own, peers) for member in behind}
    return result


def merged(ranges: Iterable[str]) -> list[IPv4Network]:
    return list(collapse_addresses(map(IPv4Network, ranges)))
