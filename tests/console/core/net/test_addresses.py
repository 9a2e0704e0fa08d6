"""The address policy on its own. Nothing here opens a connection."""

import asyncio
from dataclasses import replace
from ipaddress import ip_network

import pytest

from console.core.net import addresses

OWN = [
    "127.0.0.1",
    "127.9.9.9",
    "::1",
    "0.0.0.0",
    "::",
    "::ffff:127.0.0.1",
    "64:ff9b::7f00:1",
    "2002:7f00:1::",
    "10.213.4.2",
]
NEVER = [
    "169.254.169.254",
    "fe80::1",
    "fe80::1%lo",
    "::ffff:169.254.169.254",
    "fd00:ec2::254",
    "100.100.100.200",
    "224.0.0.1",
]


def allowed(address, trusted):
    try:
        addresses.check(address, trusted=trusted)
    except addresses.AddressRefused:
        return False
    return True


@pytest.mark.parametrize("address", OWN)
def test_the_consoles_own_addresses_need_a_superuser(address):
    assert (allowed(address, trusted=False), allowed(address, trusted=True)) == (False, True)


@pytest.mark.parametrize("address", NEVER)
def test_link_local_is_refused_even_if_the_operator_allows_it(settings, address):
    settings.MOORAGE = replace(settings.MOORAGE, allowed_addresses=(ip_network("0.0.0.0/0"), ip_network("::/0")))
    assert not allowed(address, trusted=True)


def test_the_allowed_addresses_open_only_what_they_name(settings):
    settings.MOORAGE = replace(settings.MOORAGE, allowed_addresses=(ip_network("127.0.0.2"),))
    assert [allowed(each, trusted=False) for each in ("127.0.0.2", "127.0.0.1", "198.51.100.7")] == [True, False, True]


@pytest.mark.parametrize("name", ["localhost", "2130706433", "0x7f.1"])
def test_a_name_is_checked_by_what_it_resolves_to(name):
    with pytest.raises(addresses.AddressRefused, match="MOORAGE_ALLOWED_ADDRESSES"):
        asyncio.run(addresses.resolve(name, 443, trusted=False))
