"""The rules that relate the virtual address, the control plane's range and the hosts' addresses."""

from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Interface, IPv4Network
from typing import Self

from clusters.values.rke import RKEConfig

#: HAProxy listens here on a host whose own API server has the usual port.
SIDE_PORT = 7443
HEALTH_PORT = 7444


@dataclass(frozen=True)
class AddressRequirements:
    """What a cluster requires of one host's addresses."""

    control_plane_range: IPv4Network | None = None
    virtual_address: IPv4Address | None = None
    balances: bool = False

    @classmethod
    def of(cls, config: RKEConfig, *, is_core: bool, balances: bool) -> Self:
        return cls(config.control_plane_cidr if is_core else None, config.load_balancer_vip, balances)

    def range_problem(self, address: str) -> str:
        if self.control_plane_range and IPv4Address(address) not in self.control_plane_range:
            return f"{address} is outside the control plane's range {self.control_plane_range}."
        return ""

    def virtual_address_problem(self, addresses: list[str], interface: str = "") -> str:
        """`interface` is the host's internal address in CIDR form, if known."""
        if self.virtual_address is None:
            return ""
        if str(self.virtual_address) in addresses:
            return f"{self.virtual_address} is the host's own address, and cannot be the virtual one too."
        return subnet_problem(self.virtual_address, IPv4Interface(interface)) if self.balances and interface else ""


def subnet_problem(address: IPv4Address, interface: IPv4Interface) -> str:
    subnet = interface.network
    if address not in subnet:
        return f"The virtual address {address} is outside the host's subnet {subnet}, so no neighbour would find it."
    if address in (subnet.network_address, subnet.broadcast_address):
        return f"The virtual address {address} is reserved in the host's subnet {subnet}."
    return ""
