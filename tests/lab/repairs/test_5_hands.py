"""Logs, support bundles and reboots."""

import io
import re
import tarfile

import pytest

from tests.support.health import Operation, drop_in, until_healthy
from tests.support.upgrade import CLUSTER
from tests.support.waiting import eventually
from tests.support.workloads import assert_pods_reach_each_other, create_bare_pod

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
PLANTED = ("planted-in-the-environment", "planted4in4a4file4", "planted-in-a-login", "planted-in-a-secret")


def bundle(console, route):
    answer = console.api.post(f"{route}supportbundle/", timeout=90).raise_for_status()
    with tarfile.open(fileobj=io.BytesIO(answer.content)) as archive:
        return {entry.name.partition("/")[2]: archive.extractfile(entry).read().decode() for entry in archive}


def test_a_units_log_is_read_and_that_is_audited(console):
    answer = console.api.post(f"{CLUSTER}nodes/control-1/journal/", json={"unit": "etcd", "lines": 5})
    assert "etcd[" in answer.json()["text"]
    assert console.get("audit/?search=Read the log of etcd")["count"] == 1
    for unit in ("ssh", "etcd; id", "--all"):
        assert console.api.post(f"{CLUSTER}nodes/control-1/journal/", json={"unit": unit}).status_code == 400


def test_a_support_bundle_holds_no_secret_even_of_those_that_were_logged(console, hosts, kubectl):
    control, token = hosts["control-1"], kubectl("create", "token", "default").strip()
    kubectl("create", "secret", "generic", "planted", f"--from-literal=password={PLANTED[-1]}")
    leaks = "/etc/moorage/pki/kubernetes-ca.key /etc/moorage/encryption.json /etc/moorage/containerd.toml"
    control.write(
        "/root/leak", f"{control.run(f'cat {leaks}')}\n{token}\n{' '.join(PLANTED[:3])}\nthe end of the leak\n"
    )
    with drop_in(control, "kube-scheduler", "ExecStartPre=cat /root/leak"):
        eventually(lambda: "the end of the leak" in control.run("journalctl -u kube-scheduler -n 500"))
    files = bundle(console, CLUSTER)
    assert "the end of the leak" in files["hosts/control-1/logs/kube-scheduler.log"]
    assert {"hosts/web-2/nftables.txt", "kubernetes/pods.txt", "console/clusters/c.json"} <= files.keys()

    keys = "".join(host.run("cat /etc/moorage/pki/*.key") for host in hosts.values())
    secrets = [line for line in keys.splitlines() if len(line) > 20 and not line.startswith("-----")]
    secrets += re.findall(r'"secret": "(.+)"', control.run("cat /etc/moorage/encryption.json"))
    secrets += [*PLANTED, token, token.rpartition(".")[2], console.api.headers["Authorization"].split()[1]]
    assert len(secrets) > 30
    assert [(name, secret) for name, text in files.items() for secret in secrets if secret in text] == []


def test_a_nodes_bundle_has_only_its_own_host(console):
    assert {name.split("/")[1] for name in bundle(console, f"{CLUSTER}nodes/web-1/") if name.startswith("hosts/")} == {
        "web-1"
    }


def test_a_reboot_stops_at_a_pod_that_cannot_be_drained_and_then_resumes(console, kubectl):
    def boot_id():
        return kubectl.get("node", "web-1")["status"]["nodeInfo"]["bootID"]

    before = boot_id()
    create_bare_pod(kubectl, "bare", "web-1")
    answer = console.api.post(f"{CLUSTER}nodes/web-1/reboot/")
    reboot = Operation(console, answer.json()["metadata"]["name"])
    assert console.api.post(f"{CLUSTER}nodes/web-1/reboot/").status_code == 409
    assert "default/bare" in reboot.until("Stopped")["failure"]
    assert boot_id() == before and not kubectl.get("node", "web-1")["spec"].get("unschedulable")

    kubectl("delete", "pod", "bare")
    reboot.post("resume")
    reboot.until("Done", 240)
    assert boot_id() != before
    until_healthy(console, "web-1")
    assert_pods_reach_each_other(kubectl, ("web-1", "web-2"))


def test_the_only_control_plane_host_reboots_too(console, hosts):
    before = hosts["control-1"].run("cat /proc/sys/kernel/random/boot_id")
    answer = console.api.post(f"{CLUSTER}nodes/control-1/reboot/")
    [step] = Operation(console, answer.json()["metadata"]["name"]).until("Done", 300)["plan"]["steps"]
    assert step["interruptsAPI"]
    assert hosts["control-1"].run("cat /proc/sys/kernel/random/boot_id") != before
    console.until_nodes_ready("c", *hosts)
    eventually(lambda: console.alerts() == [], 90, console.alerts)
