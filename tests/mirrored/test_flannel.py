"""flannel's own chart and programs, on hosts whose default route leaves by another interface."""

import pytest

from tests.support.checks import check_after, not_passed
from tests.support.console import ALL_ROLES, Console
from tests.support.foreign import ForeignHosts
from tests.support.upgrade import CLUSTER

pytestmark = [pytest.mark.lab, pytest.mark.hosts]
NODES = {"first": ALL_ROLES, "second": {"worker": True}}
# Nothing is behind this interface, so flannel would reach no peer through it.
ADD_PUBLIC_INTERFACE = """
ip link add public type bridge
ip address add 198.51.100.{}/24 dev public
ip link set public up
ip route add default via 198.51.100.254
"""


@pytest.fixture(scope="module")
def hosts():
    with ForeignHosts() as lab:
        booted = dict(zip(NODES, lab.boot(*NODES), strict=True))
        for number, host in enumerate(booted.values(), 1):
            host.run(ADD_PUBLIC_INTERFACE.format(number))
        yield booted


@pytest.fixture(scope="module")
def console(mirror, hosts):
    with Console(MOORAGE_RELEASES="", MOORAGE_AUTO_CHECK="true", MOORAGE_LOCAL_NETWORK="10.214.0.0/16") as shared:
        mirror.add_to(shared.start())
        config = {"releaseSource": "lab", "networkPlugin": "flannel"}
        shared.create("clusters/", "c", kubernetesVersion=mirror.version, rkeConfig=config)
        for name, host in hosts.items():
            login = {"address": host.address, "user": "moorage", "sshKey": host.key}
            shared.create(f"{CLUSTER}nodes/", name, customConfig=login, **NODES[name])
        shared.until_nodes_ready("c", *NODES)
        yield shared
        assert "Traceback" not in shared.output


def test_flannel_uses_each_nodes_internal_address(console, hosts):
    for node in console.kubectl("c").get("nodes")["items"]:
        announced = node["metadata"]["annotations"]["flannel.alpha.coreos.com/public-ip"]
        assert announced == hosts[node["metadata"]["name"]].address


def test_the_check_passes_but_for_policies(console):
    assert list(not_passed(check_after(console, "build")).values()) == [
        ("NotAvailable", "flannel does not enforce NetworkPolicies.")
    ]
