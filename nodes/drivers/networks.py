"""An optional mixin for drivers that know a machine's network before it exists, to validate virtual IPs."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import Any


@dataclass(frozen=True)
class Network:
    #: The range of the machines' internal addresses. None if the provider chooses it.
    hosts: IPv4Network | None = None
    #: The addresses that no machine is assigned, and that can move between machines as virtual IPs.
    floating: Sequence[IPv4Address] = ()


class OnKnownNetwork:
    def network(self, config: Any, neighbour: str) -> Network | None:
        """Makes no network call. `neighbour` is the internal address of one of the driver's machines, or empty."""
        raise NotImplementedError
