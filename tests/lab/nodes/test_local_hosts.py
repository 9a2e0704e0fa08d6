"""The local driver by itself, with no Kubernetes."""

import os
import socket
import subprocess

import pytest

from nodes.drivers.local.privilege import as_root
from tests.containment import ISOLATED
from tests.support import machine
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
# Given to loopback in the tests' own network namespace, where it stands for the world outside.
OUTSIDE = "198.18.0.1"


def waiting_node(console, name, **config):
    console.create("nodetemplates/", name, driver="local", config=config)
    console.create("clusters/c/nodes/", name, nodeTemplateName=name)
    console.until_phase(f"clusters/c/nodes/{name}/", "Waiting")
    return console.host("c", name)


@pytest.fixture
def cluster(console):
    console.start().create("clusters/", "c", rkeConfig={})


def test_only_a_template_that_asks_for_it_gives_a_route_out(console, cluster):
    if not os.environ.get(ISOLATED):
        pytest.skip("It needs the network namespace that `./run test` makes for root.")
    before, settings = machine.traces(), machine.sysctls()
    closed, opened = waiting_node(console, "closed"), waiting_node(console, "open", routeOut=True)
    subprocess.run(["ip", "address", "replace", f"{OUTSIDE}/32", "dev", "lo"], check=True)
    with socket.create_server((OUTSIDE, 0)) as outside:
        call = f"timeout 5 bash -c '</dev/tcp/{OUTSIDE}/{outside.getsockname()[1]}'"
        assert opened.attempt(call).returncode == 0
        assert "unreachable" in closed.attempt(call).stderr
    console.delete("clusters/c/")
    machine.assert_nothing_is_left(console, before)
    assert machine.sysctls() == settings


def test_hosts_come_back_after_the_machine_restarts_unless_they_were_switched_off(console, cluster):
    running, switched_off = waiting_node(console, "running"), waiting_node(console, "off")
    console.api.post("clusters/c/nodes/off/poweroff/").raise_for_status()
    console.until_phase("clusters/c/nodes/off/", "PoweredOff")
    console.stop()
    running.run("touch /root/kept")
    running.lose_power()
    # A restart of the machine is a new boot id.
    record = running.folder / "host.json"
    subprocess.run([*as_root(), "sed", "-i", "-E", r"s/(:[0-9]+:)[-0-9a-f]{36}/\1earlier/", record], check=True)
    console.start()
    assert [console.hostctl("describe", name=host.folder.name)["state"] for host in (running, switched_off)] == [
        "on",
        "off",
    ]
    assert eventually(lambda: running.attempt("ls /root").stdout) == "kept\n"
