"""Snapshots on the hosts of three etcd members, and the manual's restore without the console."""

import base64
import os
import re
import shutil
import subprocess

import pytest

from console.environment import SOURCE_ROOT
from tests.support.console import ALL_ROLES, Console
from tests.support.etcd import voters
from tests.support.kubectl import Kubectl, program
from tests.support.traffic import api_servers
from tests.support.waiting import eventually
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
NAMES = ("control-1", "store-1", "store-2")
FOLDER = "/opt/moorage/snapshots"
SNAPSHOTS = "clusters/c/snapshots/"
GUIDE = SOURCE_ROOT / "docs/guides/clusters/back-up-and-restore.md"
MANUAL = GUIDE.read_text().partition("## Restoring without the console")[2]
RESTORING, SIGNING_IN = re.findall(r"```sh\n(.*?)```", MANUAL, re.S)[:2]


class Lab:
    def __init__(self, console):
        self.console, self.kubectl = console, console.kubectl("c")
        self.hosts = {name: console.host("c", name) for name in NAMES}
        self.address = api_servers(console)[0]

    def copies(self, name):
        return self.hosts[name].run(f"cd {FOLDER}; ls *.db").split()

    def take(self, name):
        self.console.create(SNAPSHOTS, name)
        return self.console.until_phase(f"{SNAPSHOTS}{name}/", "Ready")

    def follow(self, commands, arguments):
        """Runs each step of the manual on the hosts that its comment names."""
        for place, script in re.findall(r"# On (.*)\n((?:[^#\n].*\n)+)", commands):
            names = ["control-1"] if "control-plane" in place else self.hosts
            for name in names:
                self.hosts[name].run(script.replace("FILE", arguments))

    def until_restored(self, kubectl):
        eventually(kubectl.can_list_nodes, 120)
        assert {"before", "after"} & set(kubectl("get", "configmaps").split()) == {"before"}
        assert base64.b64decode(kubectl.get("secret", "kept")["data"]["word"]) == b"harbour"
        kubectl("create", "configmap", "after")
        kubectl("create", "deployment", "again", "--image=none")
        # Only its kubelet reports on its containers, so the controllers, the scheduler and a kubelet all work.
        eventually(lambda: any("containerStatuses" in pod["status"] for pod in kubectl.get("pods")["items"]), 120)


@pytest.fixture(scope="module")
def lab():
    with Console() as console:
        console.start().add_cluster("c", {"control": ALL_ROLES, "store": {"etcd": True, "quantity": 2}})
        console.until_nodes_ready("c", *NAMES)
        yield Lab(console)


def test_every_etcd_host_has_the_newest_snapshots_with_their_secrets_encrypted(lab):
    lab.kubectl("create", "configmap", "before")
    lab.kubectl("create", "secret", "generic", "kept", "--from-literal=word=harbour")
    for name in "abcd":
        assert "is on control-1, store-1, store-2." in conditions(lab.take(name))["OnHosts"]["message"]
    assert [[file.split("-")[2] for file in lab.copies(name)] for name in NAMES] == [list("bcd")] * 3
    assert lab.hosts["store-1"].attempt(f"grep -l harbour {FOLDER}/*.db").returncode == 1


def test_a_deleted_snapshot_makes_room_for_an_older_one(lab):
    lab.console.delete(f"{SNAPSHOTS}c/")
    eventually(lambda: [file.split("-")[2] for file in lab.copies("store-2")] == list("abd"), 60)


def test_a_host_with_another_owner_gets_no_copy(lab):
    lab.hosts["store-2"].write("/etc/moorage/owner", "another d/n\n")
    assert "Not on store-2: The host is no longer marked" in conditions(lab.take("e"))["OnHosts"]["message"]
    lab.hosts["store-2"].run("rm /etc/moorage/owner")
    eventually(lambda: lab.copies("store-2") == lab.copies("store-1"), 120)


def test_the_console_restores_all_members(lab):
    lab.kubectl("create", "configmap", "after")
    lab.console.api.post(f"{SNAPSHOTS}e/restore/").raise_for_status()
    eventually(
        lambda: (
            conditions(lab.console.get("clusters/c/"))["Restored"]["status"] == "True"
            and voters(lab.hosts["control-1"]) == list(NAMES)
        ),
        400,
        lambda: lab.console.log_text("c")[-3000:],
    )
    lab.console.until_nodes_ready("c", *NAMES)
    lab.until_restored(lab.kubectl)
    assert "Traceback" not in lab.console.output


def test_with_the_console_and_its_disk_gone_the_manual_restores_the_cluster(lab, tmp_path):
    lab.console.stop()
    for name in ("postgres", "keys", "backups"):
        shutil.rmtree(lab.console.home / name)
    lab.hosts["store-1"].run("systemctl stop etcd; rm -r /var/lib/etcd")
    lab.follow(RESTORING, lab.copies("control-1")[-1])

    for name in ("kubernetes-ca.crt", "kubernetes-ca.key"):
        (tmp_path / name).write_text(lab.hosts["control-1"].run(f"cat /etc/moorage/pki/{name}"))
    path = {"PATH": f"{program('kubectl').parent}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", SIGNING_IN.replace("HOST", lab.address)], cwd=tmp_path, env=path, check=True)
    kubectl = Kubectl(tmp_path / "kubeconfig")
    lab.until_restored(kubectl)
    assert voters(lab.hosts["store-1"]) == list(NAMES)


def test_the_manual_restores_onto_the_one_member_that_is_left(lab):
    for name in ("store-1", "store-2"):
        lab.hosts.pop(name).lose_power()
    lab.follow(RESTORING, f"{lab.copies('control-1')[-1]} control-1")
    lab.until_restored(lab.kubectl)
    assert voters(lab.hosts["control-1"]) == ["control-1"]
