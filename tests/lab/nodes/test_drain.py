"""Drains on a real cluster. Moorage drains web-1, and kubectl drains its twin web-2 for comparison."""

import itertools
import json
import re

import pytest

from nodes.drivers.local.hostctl.image import WEB_IMAGE
from nodes.host_paths import CONFIG
from tests.support.console import CONTROL, Console
from tests.support.objects import EMPTY_DIR, pdb_object
from tests.support.waiting import eventually
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
POOL = "clusters/c/nodepools/web/"
NODES = "clusters/c/nodes/"
TWINS = OURS, THEIRS = ("web-1", "web-2")
FLAGS = {"force": "force", "ignoreDaemonSets": "ignore-daemonsets", "deleteLocalData": "delete-emptydir-data"}
KINDS = ("bare", "daemon", "mirror", "emptydir", "finished", "guarded")


@pytest.fixture(scope="module")
def console():
    with Console() as shared:
        shared.start().build_cluster("c", {"control": CONTROL, "web": {"quantity": 2}})
        yield shared


@pytest.fixture(scope="module")
def kubectl(console):
    return console.kubectl("c")


def scale_workers(console, quantity):
    console.patch(POOL, quantity=quantity)
    console.until_nodes_ready("c", "control-1", *(f"web-{number + 1}" for number in range(quantity)))


def pod(kind, node, script="sleep 9999", **spec):
    container = {"name": "c", "image": WEB_IMAGE, "command": ["sh", "-c", script]}
    spec = {"containers": [container], "terminationGracePeriodSeconds": 1, **spec}
    if node:
        spec["nodeSelector"] = {"kubernetes.io/hostname": node}
    metadata = {"name": f"{kind}-{node}".strip("-"), "labels": {"kind": kind, "for": node}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def controller(kind, template):
    spec = {
        "selector": {"matchLabels": template["metadata"]["labels"]},
        "template": {"metadata": {"labels": template["metadata"]["labels"]}, "spec": template["spec"]},
    }
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": template["metadata"]["name"]}, "spec": spec}


def kinds_on(kubectl, node):
    """Returns the phase of each kind of pod on the node."""
    pods = kubectl.get("pods", f"--field-selector=spec.nodeName={node}")["items"]
    return {item["metadata"]["labels"]["kind"]: item["status"]["phase"] for item in pods}


def add_guarded(kubectl, node):
    kubectl.create(controller("ReplicaSet", pod("guarded", node)), pdb_object(f"keep-{node}", **labels_of(node)))
    kubectl("wait", f"pdb/keep-{node}", "--for=jsonpath={.status.currentHealthy}=1", "--timeout=120s")


def labels_of(node):
    return {"kind": "guarded", "for": node}


def start_drain(console, node, **options):
    assert console.api.post(f"{NODES}{node}/drain/", json=options).status_code == 202


def end_of_drain(console, node):
    eventually(lambda: console.get(f"{NODES}{node}/")["status"]["phase"] != "Draining", 120)
    return conditions(console.get(f"{NODES}{node}/"))["Drained"]


def test_drain_ends_as_kubectl_does_on_a_twin_node(console, kubectl):
    kubectl.create(controller("DaemonSet", pod("daemon", "")))
    for node in TWINS:
        host = console.host("c", node)
        config = json.loads(host.run(f"cat {CONFIG}/kubelet.json")) | {"staticPodPath": "/etc/static-pods"}
        host.write("/etc/static-pods/pod.json", json.dumps(pod("mirror", "")))
        host.write(f"{CONFIG}/kubelet.json", json.dumps(config))
        host.run("systemctl restart kubelet")
        finished = pod("finished", node, "true", restartPolicy="Never", **EMPTY_DIR)
        kubectl.create(pod("bare", node), finished, controller("ReplicaSet", pod("emptydir", node, **EMPTY_DIR)))
        add_guarded(kubectl, node)
    settled = dict.fromkeys(KINDS, "Running") | {"finished": "Succeeded"}
    eventually(lambda: all(kinds_on(kubectl, node) == settled for node in TWINS), 120, lambda: kubectl("get", "pods"))

    def compare(timeout, **options):
        start_drain(console, OURS, timeout=timeout, **options)
        flags = (f"--{FLAGS[key]}={value}" for key, value in options.items())
        theirs = kubectl.attempt("drain", THEIRS, f"--timeout={timeout}s", *flags)
        ours = end_of_drain(console, OURS)
        assert (ours["status"] == "True") == (theirs.returncode == 0), (ours, theirs.stderr)
        if ours["reason"] == "Refused":
            named = [set(re.findall(r"default/([a-z]+)", text)) for text in (ours["message"], theirs.stderr)]
            assert named[0] == named[1]
        eventually(lambda: kinds_on(kubectl, OURS) == kinds_on(kubectl, THEIRS), 30)
        return ours["reason"], set(kinds_on(kubectl, OURS))

    *refusing, permissive = (
        dict(zip(FLAGS, values, strict=True)) for values in itertools.product((False, True), repeat=3)
    )
    for options in refusing:
        assert compare(60, **options) == ("Refused", set(KINDS))
    assert compare(5, **permissive)[0] == "Timeout"
    eventually(lambda: all(set(kinds_on(kubectl, node)) == {"daemon", "mirror", "guarded"} for node in TWINS))
    kubectl("delete", "pdb", "--all")
    assert compare(60, **permissive) == ("Drained", {"daemon", "mirror"})
    assert console.node_phases("c") == {"control-1": "Ready", OURS: "Drained", THEIRS: "Cordoned"}

    kubectl("delete", "replicasets,daemonsets", "--all")
    console.api.post(f"{NODES}_selection/", json={"action": "uncordon", "nodes": TWINS}).raise_for_status()
    console.until_nodes_ready("c", "control-1", *TWINS)


def test_labels_and_taints_from_the_console_and_from_kubectl_all_survive_a_new_node(console, kubectl):
    def labels_and_taints(name):
        node = kubectl.get("node", name)
        labels = {key for key in node["metadata"]["labels"] if not re.search(r"(kubernetes|moorage)\.io", key)}
        return labels, {taint["key"] for taint in node["spec"].get("taints", [])}

    console.patch(f"{NODES}{OURS}/", desiredNodeLabels={"console": "1"})
    kubectl("label", "node", OURS, "kubectl=1")
    kubectl("taint", "node", OURS, "kubectl=1:PreferNoSchedule")
    taint = {"key": "pool", "effect": "PreferNoSchedule"}
    console.patch(POOL, nodeLabels={"pool": "1"}, nodeTaints=[taint])
    scale_workers(console, 3)
    eventually(lambda: labels_and_taints("web-3") == ({"pool"}, {"pool"}), 60, lambda: labels_and_taints("web-3"))
    assert labels_and_taints(OURS) == ({"console", "kubectl", "pool"}, {"kubectl", "pool"})
    assert '"pool"' in console.host("c", "web-3").run(f"cat {CONFIG}/kubelet.json")

    console.patch(POOL, nodeLabels=None, nodeTaints=None)
    eventually(
        lambda: (
            labels_and_taints("web-3") == (set(), set())
            and labels_and_taints(OURS) == ({"console", "kubectl"}, {"kubectl"})
        )
    )
    assert kubectl.get("node", OURS)["metadata"]["labels"]["node-role.kubernetes.io/worker"] == "true"


def test_a_pod_disruption_budget_blocks_a_removal_even_if_the_worker_is_killed(console, kubectl):
    scale_workers(console, 3)
    route, host = f"{NODES}web-3/", console.host("c", "web-3")
    add_guarded(kubectl, "web-3")
    console.patch(POOL, quantity=2, nodeDrainInput={"timeout": 3})
    eventually(lambda: console.get(route)["status"]["drain"])
    console.kill_worker()

    eventually(lambda: conditions(console.get(route))["Reconciled"]["reason"] == "Blocked")
    found = conditions(console.get(route))
    assert (found["Drained"]["status"], found["Drained"]["reason"]) == ("False", "Timeout")
    assert re.search(r"default/guarded-web-3-\w+\. PodDisruptionBudget keep-web-3", found["Reconciled"]["message"])
    assert "Removed" not in found
    assert host.run("systemctl is-active kubelet") == "active\n"
    assert kinds_on(kubectl, "web-3") == {"guarded": "Running"}

    kubectl("delete", "pdb", "keep-web-3")
    eventually(lambda: console.api.get(route).status_code == 404, 120, lambda: console.get(route)["status"])
    assert host.folder not in console.host_folders()


def test_a_node_without_power_is_removed_despite_a_pod_disruption_budget(console, kubectl):
    scale_workers(console, 2)
    add_guarded(kubectl, THEIRS)
    console.api.post(f"{NODES}{THEIRS}/poweroff/").raise_for_status()
    console.until_phase(f"{NODES}{THEIRS}/", "PoweredOff")
    uid = console.nodes("c")[THEIRS]["metadata"]["uid"]
    console.patch(POOL, quantity=1)
    eventually(lambda: uid not in str(console.nodes("c")), 60, lambda: console.nodes("c"))
