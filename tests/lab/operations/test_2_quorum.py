import pytest

from tests.support.health import PAUSE, UNPAUSE, Operation, until_finding, until_healthy
from tests.support.upgrade import CLUSTER

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]


def test_no_member_is_rebooted_while_another_is_down(console, hosts):
    hosts["control-3"].run(f"{PAUSE}; systemctl stop etcd")
    reboot = Operation(console, console.api.post(f"{CLUSTER}nodes/control-1/reboot/").json()["metadata"]["name"])
    reboot.until_status(lambda status: "etcd is down on control-3" in str(status["conditions"]))
    console.delete(reboot.route)


def test_a_lost_quorum_is_named_and_comes_back_with_its_members(console, hosts):
    hosts["control-2"].run(f"{PAUSE}; systemctl stop etcd")
    assert "control-2, control-3" in until_finding(console, "control-1", "QuorumLost")["evidence"]
    until_finding(console, "control-2", "UnitFailed", "etcd is stopped")
    for name in ("control-2", "control-3"):
        hosts[name].run(UNPAUSE)
    console.until_nodes_ready("c", *hosts)
    for name in hosts:
        until_healthy(console, name)
