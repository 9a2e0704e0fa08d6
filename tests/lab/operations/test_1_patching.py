from datetime import UTC, datetime, timedelta

import pytest

from tests.support.health import Operation, diagnosis
from tests.support.packages import publish
from tests.support.traffic import Caller, Writer, api_servers
from tests.support.upgrade import CLUSTER
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
VERSION = "dpkg-query --show --showformat='${Version}' greeter"


def offer(host, version, postinst=""):
    return publish(host, "greeter", version, {"/usr/share/greeter/version": version}, postinst)


def boots(hosts):
    return {name: host.run("cat /proc/sys/kernel/random/boot_id") for name, host in hosts.items()}


def window(hours_from_now, **more):
    start = datetime.now(UTC) + timedelta(hours=hours_from_now)
    return {"maintenanceWindow": {"start": f"{start:%H:%M}", "end": f"{start + timedelta(hours=2):%H:%M}", **more}}


@pytest.fixture(scope="module")
def patch_run(console, hosts, kubectl):
    for host in hosts.values():
        host.run(f"dpkg --install {offer(host, '1')}")
        offer(host, "2", "touch /run/reboot-required")
    console.patch(CLUSTER, rkeConfig=window(5))
    return Operation.planned(console, action="Patch")


def test_a_host_shows_its_pending_update(console, hosts, patch_run):
    hosts["web-1"].run("apt-get -qq update")
    console.api.post(f"{CLUSTER}nodes/web-1/diagnose/").raise_for_status()
    eventually(
        lambda: diagnosis(console, "web-1")["system"]["packages"] == ["greeter"],
        60,
        lambda: diagnosis(console, "web-1"),
    )
    assert "Debian" in diagnosis(console, "web-1")["system"]["name"]


def test_an_approved_run_waits_for_the_window(patch_run, hosts):
    assert [step["node"] for step in patch_run.steps] == list(hosts)
    patch_run.post("approve", digest=patch_run.status["plan"]["digest"])
    patch_run.until_status(lambda status: "AwaitingWindow" in str(status["conditions"]))
    assert {step["state"] for step in patch_run.steps} == {"Pending"}


def test_told_now_it_updates_and_reboots_every_host_under_a_clients_calls(console, hosts, kubectl, patch_run):
    before, servers = boots(hosts), api_servers(console)
    port = kubectl.get("service", "web")["spec"]["ports"][0]["nodePort"]
    with Writer(kubectl, lambda: servers, 0.5) as writer, Caller([f"http://{ip}:{port}/" for ip in servers]) as caller:
        patch_run.post("approve", now=True)
        patch_run.until_status(lambda status: status["stage"] == "Rebooting")
        console.kill_worker()
        patch_run.until("Done", 900)
    print(f"The longest gap was {caller.longest_gap:.1f} s, and that of writes {writer.longest_gap:.1f} s")
    assert caller.longest_gap < 5
    assert not writer.lost()
    assert [(step["state"], step["note"]) for step in patch_run.steps] == [("Done", "1 update")] * 5
    assert {host.run(VERSION) for host in hosts.values()} == {"2"}
    assert not before.items() & boots(hosts).items()
    console.until_nodes_ready("c", *hosts)


def test_the_window_starts_a_run_that_stops_at_the_first_failure(console, hosts, kubectl):
    offer(hosts["web-1"], "3", "echo the greeter refuses >&2; exit 1")
    offer(hosts["web-2"], "3")
    before = boots(hosts)
    console.patch(CLUSTER, rkeConfig=window(-1, patch=True))

    def scheduled():
        return [each for each in console.get(f"{CLUSTER}operations/")["items"] if each["status"]["scheduled"]]

    run = Operation(console, eventually(scheduled, 90)[0]["metadata"]["name"])
    assert "the greeter refuses" in run.until("Stopped", 240)["failure"]
    assert [step["state"] for step in run.steps] == ["Skipped", "Skipped", "Skipped", "Failed", "Pending"]
    assert boots(hosts) == before and hosts["web-2"].run(VERSION) == "2"
    assert console.node_phases("c")["web-1"] == "Cordoned"
    eventually(lambda: [alert for alert in console.alerts() if alert["reason"] == "OperationStopped"])

    console.delete(run.route)
    console.until_nodes_ready("c", *hosts)
    assert scheduled() == []
    console.patch(CLUSTER, rkeConfig={"maintenanceWindow": None})
