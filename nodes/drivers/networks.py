"""For drivers that can say, before a machine is made, what its network is like."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import Any


@dataclass(frozen=True)
class Network:
    #: Holds the machines' internal addresses. None where the provider chooses.
    hosts: IPv4Network | None = None
    #: The addresses that no machine is given, and that can move between machines.
    floating: Sequence[IPv4Address] = ()


class OnKnownNetwork:
    def network(self, config: Any, neighbour: str) -> Network | None:
        """`neighbour` is the internal address of one of the driver's machines, if it has any. Makes no call."""
        raise NotImplementedError
