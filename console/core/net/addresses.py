"""The address policy: which IP addresses the console may connect to."""

import asyncio
import os
import socket
import ssl
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import psutil
from django.conf import settings

Address = IPv4Address | IPv6Address

# Metadata services that lie outside the link-local ranges: AWS and Google on IPv6, and Alibaba.
METADATA_SERVICES = frozenset(map(ip_address, ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200")))
NAT64 = ip_network("64:ff9b::/96")


class AddressRefused(OSError):
    """The policy forbids the address. The message is a whole sentence for the user."""


class NameNotFound(OSError):
    """The host name does not resolve."""


def check(address: str, *, trusted: bool) -> None:
    """Raises AddressRefused. `trusted` means that a superuser or an operator supplied the address."""
    target = _unwrap(ip_address(address))
    if target.is_link_local or target.is_multicast or target in METADATA_SERVICES:
        raise AddressRefused(f"{address} is a link-local, multicast or metadata address, which Moorage never contacts.")
    if trusted or any(target in network for network in settings.MOORAGE.allowed_addresses):
        return
    if _is_console_address(target):
        raise AddressRefused(
            f"{address} belongs to the console's own machine. An operator can allow it with MOORAGE_ALLOWED_ADDRESSES."
        )


async def resolve(host: str, port: int, *, trusted: bool) -> list[str]:
    """Returns a host's checked addresses. Connect to these and not to the name, which could resolve differently."""
    try:
        entries = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError) as error:
        raise NameNotFound(f"the name {host} does not resolve") from error
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in entries))
    for address in addresses:
        check(address, trusted=trusted)
    return addresses


def causes(error: BaseException) -> list[BaseException]:
    """Returns the error and all that led to it, with the root cause last."""
    chain = [error]
    while (inner := chain[-1].__cause__ or chain[-1].__context__) and inner not in chain:
        chain.append(inner)
    return chain


def describe_error(error: BaseException) -> str:
    """Says why a connection failed, as a clause that can follow a colon."""
    chain = causes(error)
    if any(isinstance(cause, TimeoutError) for cause in chain):
        return "it did not answer in time"
    cause = next((cause for cause in chain if isinstance(cause, NameNotFound)), chain[-1])
    while isinstance(cause, BaseExceptionGroup):
        cause = cause.exceptions[0]
    if isinstance(cause, OSError) and cause.errno and not isinstance(cause, ssl.SSLError | socket.gaierror):
        return os.strerror(cause.errno).lower()
    return str(cause).rstrip(".") or "the connection was closed"


def _unwrap(address: Address) -> Address:
    """Returns the IPv4 address that an IPv6 address embeds, or else the address without its zone."""
    if isinstance(address, IPv6Address):
        if address in NAT64:
            return IPv4Address(address.packed[-4:])
        return address.ipv4_mapped or address.sixtofour or IPv6Address(address.packed)
    return address


def _is_console_address(address: Address) -> bool:
    if address.is_loopback or address.is_unspecified or address in settings.MOORAGE.local_network:
        return True
    return any(
        entry.family in (socket.AF_INET, socket.AF_INET6) and ip_address(entry.address) == address
        for entries in psutil.net_if_addrs().values()
        for entry in entries
    )
