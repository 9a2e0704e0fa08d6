"""The bridge addresses at which local hosts reach the console's machine."""

import socket
from ipaddress import IPv4Address, IPv4Interface

import psutil
from django.conf import settings


def address_for(host_address: str) -> str:
    return str(IPv4Interface(f"{host_address}/24").network[1])


def addresses() -> set[str]:
    """Returns the current addresses. A bridge is created with its first host and removed with its last."""
    return {
        entry.address
        for interface, entries in psutil.net_if_addrs().items()
        if interface.startswith("moorage")
        for entry in entries
        if entry.family == socket.AF_INET and IPv4Address(entry.address) in settings.MOORAGE.local_network
    }
