"""Validates a mesh's ranges, addresses and names. They are strict, since these end up in routes and files on hosts."""

import re
from collections.abc import Callable
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from clusters.values.addressing import UNUSABLE
from console.core.net.addresses import METADATA_SERVICES
from console.core.values import names
from console.core.values.problems import Invalid, Problem

Network = IPv4Network | IPv6Network

MAX_VALUES = 5000
#: The shortest prefix, by IP version. Anything wider works as a default route.
MIN_PREFIX = {4: 8, 6: 16}
NEVER_ROUTED: dict[Network, str] = {
    **UNUSABLE,  # type: ignore[dict-item]
    IPv6Network("::/8"): "loopback and reserved",
    IPv6Network("fe80::/10"): "link-local",
    IPv6Network("ff00::/8"): "multicast",
}
_NUMERIC = re.compile(r"[0-9a-f.:]+(/[0-9]{1,3})?")


def parse_range(text: str) -> str:
    network = _parse_network(text, "a range, such as 10.42.0.0/16")
    if "/" not in text:
        raise ValueError(f"{text} is an address. Enter a range, such as 10.42.0.0/16.")
    return str(network)


def parse_node_subnet(text: str) -> str:
    """A single address is returned without a prefix, as FabEdge writes it."""
    network = _parse_network(text, "an address or a range")
    return str(network.network_address if network.num_addresses == 1 else network)


def parse_public_address(text: str) -> str:
    name = text.lower().removesuffix(".")
    last = name.rpartition(".")[2]
    # A resolver reads 127.1 and 0x7f000001 as addresses.
    if names.is_dns_name(name) and not re.fullmatch(r"[-0-9]+|0x[0-9a-f]*", last):
        if last == "localhost":
            raise ValueError(f"{name} is a loopback name, which no other cluster can reach.")
        return name
    expected = "an address or a DNS name, with no scheme or port"
    if "/" in name:
        raise ValueError(f"'{text[:80]}' is not {expected}.")
    address = _parse_network(name.removeprefix("[").removesuffix("]"), expected).network_address
    if address in METADATA_SERVICES:
        raise ValueError(f"{address} is a cloud's metadata service.")
    return str(address)


def parse_member(text: str) -> str:
    name = text.lower()
    if not names.is_dns_name(name):
        raise ValueError(f"'{text[:80]}' is not the name of an endpoint, such as harbour.connector.")
    return name


def parse_list(convert: Callable[[str], str], given: object) -> list[str]:
    """Convert a list or a string, dropping blanks and repeats. Commas or spaces may separate values within a string."""
    items = [given] if isinstance(given, str) else given
    if not (isinstance(items, list) and all(isinstance(item, str | None) for item in items)):
        raise ValueError("Expected a list of text.")
    words = [word for item in items[: MAX_VALUES + 1] for word in (item or "").replace(",", " ").split()]
    if max(len(words), len(items)) > MAX_VALUES:
        raise ValueError(f"There may be at most {MAX_VALUES:,}.")
    return list(dict.fromkeys(map(convert, words)))


def parse_field(convert: Callable[[str], str], given: object, field: str) -> list[str]:
    """Like `parse_list`, but raises Invalid for the field."""
    try:
        return parse_list(convert, given)
    except ValueError as error:
        raise Invalid(Problem(field, str(error))) from None


def as_network(text: str) -> Network | None:
    """Parse a value that was already validated. Returns None for a DNS name."""
    try:
        return ip_network(text)
    except ValueError:
        return None


def _parse_network(text: str, expected: str) -> Network:
    try:
        if not _NUMERIC.fullmatch(text.lower()):  # ipaddress accepts an IPv6 zone, which can hold any text
            raise ValueError
        network = ip_network(text, strict=False)
    except ValueError:
        raise ValueError(f"'{text[:80]}' is not {expected}.") from None
    if ip_address(text.partition("/")[0]) != network.network_address:
        raise ValueError(f"{text} is an address inside a range. Did you mean {network}?")
    widest = MIN_PREFIX[network.version]
    if network.prefixlen < widest:
        raise ValueError(f"{text} would act as a default route. The widest range is a /{widest}.")
    for unusable, what in NEVER_ROUTED.items():
        if network.overlaps(unusable):
            raise ValueError(f"{text} overlaps the {what} range {unusable}.")
    return network
