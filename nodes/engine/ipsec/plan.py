"""Which node ends which tunnels, and what the others send its way. Pure."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, collapse_addresses

from clusters.edge.links import Link, TunnelEndpoint


@dataclass(frozen=True)
class Member:
    """A node of the cluster."""

    uid: str
    #: The endpoint that its pods are behind, and whether it may end that one's tunnels.
    endpoint: str
    may_be_gateway: bool
    is_ready: bool
    #: Its own address in its pod range.
    address: IPv4Address


@dataclass(frozen=True)
class Duty:
    member: Member
    gateway: Member | None
    own: TunnelEndpoint
    peers: tuple[TunnelEndpoint, ...]

    @property
    def is_gateway(self) -> bool:
        return self.member == self.gateway

    @property
    def linked_ranges(self) -> list[IPv4Network]:
        return merged(each for peer in self.peers for each in peer.subnets)


def duties(members: Sequence[Member], links: Sequence[Link], gateways: Collection[str]) -> dict[str, Duty]:
    """By node uid. `gateways` are the nodes that end tunnels now."""
    found: dict[str, Duty] = {}
    for own in dict.fromkeys(link.own for link in links):
        behind = [member for member in members if member.endpoint == own.name]
        peers = tuple(link.peer for link in links if link.own == own)
        # Moving cuts every connection's way, so it stays until its node fails while another is ready.
        candidates = (member for member in behind if member.may_be_gateway)
        gateway = max(candidates, key=lambda member: (member.is_ready, member.uid in gateways), default=None)
        found |= {member.uid: Duty(member, gateway, own, peers) for member in behind}
    return found


def merged(ranges: Iterable[str]) -> list[IPv4Network]:
    return list(collapse_addresses(map(IPv4Network, ranges)))
