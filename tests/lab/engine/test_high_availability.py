"""An upgrade under load, and then the loss of every control-plane host. The tests follow each other on one cluster."""

import base64
import os
import signal

import pytest

from nodes.drivers.local.hostctl.image import WEB_IMAGE
from tests.support import upgrade
from tests.support.console import Console, require_local_hosts
from tests.support.etcd import voters
from tests.support.upgrade import CLUSTER, CONTROLS, NEW, OLD, WORKERS, plan, until_standing
from tests.support.waiting import eventually
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]


@pytest.fixture(scope="module")
def console():
    require_local_hosts()
    with Console() as shared:
        shared.first_kubectl = upgrade.build(shared)
        yield shared


def versions(kubectl):
    return {
        each["metadata"]["name"]: each["status"]["nodeInfo"]["kubeletVersion"] for each in kubectl.get("nodes")["items"]
    }


def bare_pod(kubectl, name, node):
    spec = {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [{"name": "web", "image": WEB_IMAGE}]}
    kubectl.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})


def test_c4_an_upgrade_loses_no_write_and_leaves_a_cordon(console):
    kubectl, rollout = console.first_kubectl, lambda: console.get(CLUSTER)["status"]["rollout"]
    kubectl("cordon", "web-3")
    bare_pod(kubectl, "early", "web-1")
    first = plan(console, kubernetesVersion=NEW)
    assert [step["nodes"] for step in first["steps"]] == [[name] for name in (*CONTROLS, *CONTROLS, *WORKERS)]
    assert [each["pod"] for each in first["blockers"]] == ["default/early"] and first["snapshotFirst"]

    kubectl("delete", "pod", "early")
    console.patch(CLUSTER, kubernetesVersion=NEW, approvedPlan=first["digest"])
    asked = until_standing(console, "AwaitingApproval")["rollout"]["plan"]
    assert console.get(f"{CLUSTER}snapshots/")["count"] == 0
    assert console.api.post(f"{CLUSTER}approve/", json={"digest": first["digest"]}).status_code == 409

    with upgrade.traffic(console, kubectl) as (writer, caller):
        assert console.api.post(f"{CLUSTER}approve/", json={"digest": asked["digest"]}).status_code == 202
        eventually(lambda: "Restarting kube-apiserver" in upgrade.standing(console)["message"], 120)
        [snapshot] = console.get(f"{CLUSTER}snapshots/")["items"]
        assert conditions(snapshot)["Verified"]["status"] == "True"
        os.kill(console.pid("worker"), signal.SIGKILL)

        eventually(lambda: len(rollout()["done"]) >= 3, 400, lambda: upgrade.standing(console))
        assert console.api.post(f"{CLUSTER}pause/").status_code == 202
        assert len(until_standing(console, "Paused")["rollout"]["done"]) <= 4
        assert {versions(kubectl)[name] for name in WORKERS} == {f"v{OLD}"}
        bare_pod(kubectl, "late", "web-2")
        console.api.post(f"{CLUSTER}resume/")
        assert (
            until_standing(console, "AwaitingApproval", 200)["rollout"]["plan"]["blockers"][0]["pod"] == "default/late"
        )
        kubectl("delete", "pod", "late")
        assert console.api.post(f"{CLUSTER}approve/").status_code == 202

        eventually(
            lambda: "Draining web-2" in upgrade.standing(console)["message"], 400, lambda: upgrade.standing(console)
        )
        os.kill(console.pid("worker"), signal.SIGKILL)
        until_standing(console, "UpToDate", 400)

    print(f"Longest gaps: {writer.longest_gap:.1f} s for writes, {caller.longest_gap:.1f} s for the Service")
    assert len(writer.written) > 100 and not writer.lost()
    assert set(versions(kubectl).values()) == {f"v{NEW}"}
    assert [
        each["metadata"]["name"] for each in kubectl.get("nodes")["items"] if each["spec"].get("unschedulable")
    ] == ["web-3"]
    assert console.until_phase(CLUSTER, "Ready")["status"]["version"] == f"v{NEW}"
    kubectl("uncordon", "web-3")


def test_a_restore_onto_new_machines_after_every_control_plane_is_destroyed(console):
    kubectl = console.first_kubectl
    kubectl("create", "secret", "generic", "kept", "--from-literal=word=harbour")
    console.create(f"{CLUSTER}snapshots/", "last")
    console.until_phase(f"{CLUSTER}snapshots/last/", "Ready")
    kubectl("create", "configmap", "too-late")
    pods = {each["metadata"]["uid"] for each in kubectl.get("pods")["items"]}
    before = {name: console.nodes("c")[name]["metadata"]["uid"] for name in CONTROLS}
    for folder in [console.host("c", name).folder for name in CONTROLS]:
        console.hostctl("remove", name=folder.name)

    assert console.api.post(f"{CLUSTER}snapshots/last/restore/", json={"lostNodes": CONTROLS}).status_code == 202

    def is_whole():
        assert "Traceback" not in console.output, console.output
        nodes = console.nodes("c").values()
        are_new = not {node["metadata"]["uid"] for node in nodes} & set(before.values())
        return are_new and [node["status"]["phase"] for node in nodes] == ["Ready"] * 6

    eventually(is_whole, 600, lambda: (console.node_phases("c"), console.get(CLUSTER)["status"]["conditions"]))
    assert conditions(console.until_phase(CLUSTER, "Ready"))["Restored"]["status"] == "True"
    kubectl, controls = console.kubectl("c"), sorted(set(console.nodes("c")) - set(WORKERS))
    assert base64.b64decode(kubectl.get("secret", "kept")["data"]["word"]) == b"harbour"
    assert "NotFound" in kubectl.refusal("get", "configmap", "too-late")
    assert voters(console.host("c", controls[0])) == controls
    assert set(versions(kubectl)) == set(console.nodes("c"))
    assert pods == {each["metadata"]["uid"] for each in kubectl.get("pods")["items"]}
    kubectl("scale", "deployment/web", "--replicas=4")
    kubectl("rollout", "status", "deployment/web", "--timeout=180s")
