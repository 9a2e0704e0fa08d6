"""The hosts restore their own network, while the console is stopped."""

import time

import httpx2 as httpx
import pytest

from nodes.drivers.local.hostctl.image import WEB_IMAGE
from tests.support.health import PAUSE, UNPAUSE, diagnosis, until_finding, until_healthy, until_repaired
from tests.support.waiting import eventually
from tests.support.workloads import QUICK_STOP, assert_pods_reach_each_other

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
WORKERS = ("web-1", "web-2")


@pytest.fixture(scope="module")
def host_port(console, kubectl):
    container = {"name": "web", "image": WEB_IMAGE, "ports": [{"containerPort": 8080, "hostPort": 8088}]}
    spec = {"nodeName": "web-1", "containers": [container], **QUICK_STOP}
    kubectl.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "port"}, "spec": spec})
    kubectl("wait", "pod/port", "--for=condition=Ready", "--timeout=120s")
    yield f"http://{kubectl.get('pod', 'port')['status']['hostIP']}:8088/"
    kubectl("delete", "pod", "port")


def answers(url):
    try:
        return httpx.get(url, trust_env=False, timeout=1).is_success
    except httpx.HTTPError:
        return False


def assert_heals(host, kubectl, host_port, damage):
    host.run(damage)
    started = time.monotonic()
    eventually(lambda: answers(host_port), 60, lambda: host.run("journalctl -u moorage-watchdog -n 30"))
    assert_pods_reach_each_other(kubectl, WORKERS)
    print(f"Healed in {time.monotonic() - started:.0f} s")
    assert time.monotonic() - started < 60


def test_untouched_hosts_have_no_finding_and_no_repair(console, kubectl, hosts, host_port):
    assert_pods_reach_each_other(kubectl, WORKERS)
    for name in hosts:
        console.until_condition(f"clusters/c/nodes/{name}/", "HostHealthy", "True")
        assert diagnosis(console, name)["repairs"] == []
    console.stop()


@pytest.mark.parametrize(
    "damage",
    [
        "systemctl restart nftables",
        "ip link delete moorage.vxlan",
        "ip link delete cni0",
        "echo 0 > /proc/sys/net/ipv4/ip_forward; echo 127.0.0.1 localhost > /etc/hosts; ip route flush dev cni0",
    ],
)
def test_the_network_heals_within_a_minute(hosts, kubectl, host_port, damage):
    assert_heals(hosts["web-1"], kubectl, host_port, damage)
    assert "kubernetes-api.moorage.internal" in hosts["web-1"].run("cat /etc/hosts")


def test_what_is_not_ours_stays(hosts):
    host = hosts["web-2"]
    host.run("nft add table ip theirs; echo 192.0.2.9 theirs >> /etc/hosts; nft delete table ip moorage")
    eventually(lambda: "moorage\n" in host.run("nft list tables"))
    assert "theirs" in host.run("nft list tables") and "theirs" in host.run("cat /etc/hosts")


def test_the_console_logs_what_the_hosts_did_meanwhile(console):
    console.start()
    for part in ("rules of Services", "pod network's rules", "host ports", "moorage.vxlan", "cni0", "/etc/hosts"):
        assert until_repaired(console, "web-1", part)["by"] == "host"
    until_healthy(console, "web-1")


def test_nothing_is_restored_during_a_pause(console, hosts):
    hosts["web-2"].run(f"{PAUSE}; nft delete table ip moorage; systemctl stop moorage-resolvers")
    until_finding(console, "web-2", "UnitFailed", "moorage-resolvers is stopped")
    assert diagnosis(console, "web-2")["repairsPaused"]
    assert "moorage\n" not in hosts["web-2"].run("nft list tables")
    hosts["web-2"].run(UNPAUSE)
    eventually(lambda: "moorage\n" in hosts["web-2"].run("nft list tables"))
    until_healthy(console, "web-2")


def test_what_keeps_being_undone_is_raised(console, hosts):
    hosts["web-2"].run("nft delete table ip moorage")
    assert "3 times" in until_finding(console, "web-2", "KeepsBeingUndone", "the pod network's rules")["evidence"]
    eventually(lambda: [alert for alert in console.alerts() if "keeps undoing" in alert["message"]], 60, console.alerts)
    with console.database() as database:
        database.execute("UPDATE nodes_hosthealth SET repairs = '[]'")
