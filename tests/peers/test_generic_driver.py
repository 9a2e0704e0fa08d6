"""rancher/machine's `generic` plug-in in a whole console. Its machine is a local host that Moorage did not create."""

import uuid

import asyncssh
import pytest

from nodes.drivers.local.hostctl import image
from tests.support.console import CONTROL, Console, LocalHost
from tests.support.plugin import Harbour
from tests.support.waiting import eventually
from tests.support.world import conditions, new_key

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.ordered]
KEY, HOST = new_key(), "0123456789ab"


@pytest.fixture(scope="module")
def lab(peers):
    program = peers.path("docker-machine-driver-generic").read_bytes()
    with Console() as console, Harbour() as site:
        console.start().create("nodedrivers/", "generic", **site.publish("generic", program))
        site.packages.append(uuid.UUID(console.until_phase("nodedrivers/generic/", "Active")["metadata"]["uid"]))
        public_key = asyncssh.import_private_key(KEY).export_public_key().decode().strip()
        host = {"hostname": "spare", "authorized_key": public_key, "host_key": new_key()}
        address = console.hostctl("create", name=HOST, route_out=False, **host)["address"]
        yield console, {"ipAddress": address, "sshUser": image.USER}


def add_node(console, name, config):
    console.create("nodetemplates/", name, driver="generic", config=config)
    console.create("clusters/", name, rkeConfig={})
    console.create(f"clusters/{name}/nodes/", "n", nodeTemplateName=name, worker=True, **CONTROL)
    return f"clusters/{name}/nodes/n/"


def test_a_missing_address_is_reported_in_the_plugins_words(lab):
    console, _ = lab
    node = console.until_phase(add_node(console, "nowhere", {"sshKey": KEY}), "Failed")
    assert "--generic-ip-address" in conditions(node)["Provisioned"]["message"]
    console.delete("clusters/nowhere/")


def test_without_a_key_none_of_the_consoles_is_used(lab):
    console, config = lab
    node = console.until_phase(add_node(console, "keyless", config), "Failed")
    assert "Put one in the template" in conditions(node)["Provisioned"]["message"]
    console.delete("clusters/keyless/")


def test_the_host_joins(lab):
    console, config = lab
    add_node(console, "joined", {**config, "sshKey": KEY})
    console.until_nodes_ready("joined", "n")
    assert console.kubectl("joined")("get", "nodes", "--no-headers").split()[:2] == ["n", "Ready"]
    assert "Importing SSH key" in console.log_text("joined")
    visible = console.api.get("nodetemplates/joined/").text + console.log_text("joined") + console.database_dump()
    assert KEY.splitlines()[2] not in visible + console.output


def test_a_second_node_neither_takes_nor_cleans_the_same_host(lab):
    console, config = lab
    node = console.until_phase(add_node(console, "second", {**config, "sshKey": KEY}), "Failed", 60)
    assert "It is the Moorage node joined/n" in conditions(node)["Provisioned"]["message"]
    console.delete("clusters/second/")
    assert console.kubectl("joined").can_list_nodes()


def test_a_power_switch_that_the_plugin_lacks_is_refused_and_harms_nothing(lab):
    console, _ = lab
    node = "clusters/joined/nodes/n/"
    console.api.post(f"{node}poweroff/").raise_for_status()
    eventually(lambda: "does not support stop" in console.log_text("joined"))
    console.until_condition(node, "Reconciled", "True")
    assert console.node_phases("joined") == {"n": "Ready"}
    assert console.kubectl("joined").can_list_nodes()


def test_the_host_is_cleaned_but_not_destroyed(lab):
    console, _ = lab
    host = LocalHost(console.home / "hosts" / HOST)
    console.delete("clusters/joined/")
    assert host.attempt("systemctl is-active kubelet").returncode and host.attempt("ls /etc/moorage").returncode
    assert host.run("systemctl is-active ssh").strip() == "active"
