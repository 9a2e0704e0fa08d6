"""`./run demo` and `./run demo --clean`."""

import pytest

from tests.support import machine
from tests.support.console import BUILD_SECONDS, Console
from tests.support.kubectl import Kubectl

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.ordered]


@pytest.fixture(scope="module")
def machine_before():
    return machine.traces()


@pytest.fixture(scope="module")
def console(machine_before):
    with Console() as shared:
        yield shared.start("demo", "--yes", seconds=BUILD_SECONDS)


def test_the_demo_builds_a_ready_cluster_of_three_nodes(console):
    assert "The cluster demo is Ready" in console.output
    roles = {name: node["status"]["rkeNode"]["role"] for name, node in console.nodes("demo").items()}
    assert roles == {"control-1": ["etcd", "controlplane"], "worker-1": ["worker"], "worker-2": ["worker"]}


def test_the_demo_writes_a_kubeconfig_that_works(console):
    assert Kubectl(console.home / "demo.kubeconfig").can_list_nodes()


def test_clean_removes_everything_with_the_console_down(console, machine_before):
    console.stop()
    cleaned = console.run("demo", "--clean")
    assert cleaned.returncode == 0, cleaned.stderr
    machine.assert_nothing_is_left(console, machine_before)
    console.start()
    assert console.get("clusters/")["count"] == 0
    assert console.api.get("nodetemplates/demo-hosts/").status_code == 404
