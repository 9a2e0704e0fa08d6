"""A console and a running cluster that release 0.1.0 made, opened by this code. The tests follow each other."""

import json
import subprocess
import sys
import time

import pytest

from console.environment import SOURCE_ROOT
from tests.support.console import CONTROL, Console, require_local_hosts
from tests.support.upgrade import CLUSTER, until_standing
from tests.support.waiting import eventually
from tests.support.watches import assert_watches_work, first_events
from tests.support.workloads import assert_pods_reach_each_other, deploy_web, web_pods

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
RELEASE_COMMIT = "01fb8de"
CONTROL_UNITS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
NODE_UNITS = ("containerd", "kubelet", "kube-proxy")
LISTS = ("users/", "tokens/", "nodetemplates/", "clusters/", "projects/", "projects/shop/namespaces/")
LISTS += tuple(f"{CLUSTER}{part}/" for part in ("nodepools", "nodes", "addons", "snapshots", "accessgrants"))
MANIFEST = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "greeting"}, "data": {"a": "b"}})
ZONE = "corp.example:1053 {\n    hosts {\n        192.0.2.7 wiki.corp.example\n    }\n}\n"


def stored(console):
    return {(route, each["metadata"]["uid"]): each["spec"] for route in LISTS for each in console.get(route)["items"]}


def starts(console):
    """What changes whenever a unit is restarted."""
    hosts = {"control-1": (*CONTROL_UNITS, *NODE_UNITS), "web-1": NODE_UNITS}
    found = {}
    for name, units in hosts.items():
        shown = console.host("c", name).run(f"systemctl show --value -p InvocationID {' '.join(units)}").split()
        found |= {(name, unit): each for unit, each in zip(units, shown, strict=True)}
    return found


def dns(kubectl):
    pods = kubectl.get("-n", "kube-system", "pods", "-l", "k8s-app=kube-dns")["items"]
    return [pod["metadata"]["uid"] for pod in pods], kubectl.get("-n", "kube-system", "configmap", "coredns")["data"]


def furnish(console):
    services = {"kubeproxy": {"extraArgs": {"metrics-bind-address": "127.0.0.1:10349"}}}
    console.add_cluster("c", {"control": CONTROL, "web": {}}, approvedPlan="any", rkeConfig={"services": services})
    console.until_nodes_ready("c", "control-1", "web-1")
    console.create("users/", "mel")
    console.create("projects/", "shop", clusters={"c": {"hard": {"cpu": "1"}}}, members=["mel"])
    console.create("projects/shop/namespaces/", "store", hard={"cpu": "500m"})
    console.create(f"{CLUSTER}addons/", "greeting", manifest=MANIFEST)
    console.create(f"{CLUSTER}snapshots/", "kept")
    for route, phase in ready_parts(console).items():
        console.until_phase(route, phase, 200)
    kubectl = console.kubectl("c")
    edited = {"data": {"Corefile": dns(kubectl)[1]["Corefile"] + ZONE}}
    kubectl("-n", "kube-system", "patch", "configmap", "coredns", "-p", json.dumps(edited))
    return kubectl


def ready_parts(console):
    [namespace] = console.get("projects/shop/namespaces/")["items"]
    return {
        f"projects/shop/namespaces/{namespace['metadata']['name']}/": "Available",
        f"{CLUSTER}addons/greeting/": "Ready",
        f"{CLUSTER}snapshots/kept/": "Ready",
    }


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    require_local_hosts()
    source = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE_COMMIT], cwd=SOURCE_ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("This copy of the source lacks the history that holds release 0.1.0.")
    subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
    with Console() as shared:
        entry, environment = shared.entry, shared.environment
        shared.entry, shared.environment = [sys.executable, source / "manage.py"], environment | {"PYTHONPATH": source}
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(source)
            shared.client_of_old = kubectl = furnish(shared.start())
        assert "ADDED" not in {each.get("type") for each in first_events(kubectl)}
        shared.before = {"stored": stored(shared), "starts": starts(shared), "dns": dns(kubectl)}
        shared.stop()
        shared.entry, shared.environment = entry, environment
        yield shared.start()
        assert "Traceback" not in shared.output


def test_all_its_data_opens_and_nothing_restarts(console):
    until_standing(console, "AwaitingApproval")
    now = stored(console)
    for key, spec in console.before["stored"].items():
        assert {name: now[key].get(name) for name in spec} == spec, key
    for route, phase in ready_parts(console).items():
        console.api.post(f"{route}retry/").raise_for_status()
        eventually(lambda route=route: console.get(route)["status"]["conditions"][-1]["reason"] != "Queued")
        console.until_phase(route, phase, 120)
    console.until_nodes_ready("c", "control-1", "web-1")
    time.sleep(5)
    assert (starts(console), dns(console.client_of_old)) == (console.before["starts"], console.before["dns"])
    assert console.client_of_old.get("configmap", "greeting")["data"] == {"a": "b"}


def test_the_cluster_grows_and_still_nothing_restarts(console):
    console.patch(f"{CLUSTER}nodepools/web/", quantity=2)
    console.until_nodes_ready("c", "control-1", "web-1", "web-2")
    deploy_web(console.client_of_old, 2)
    assert_pods_reach_each_other(console.client_of_old, ("web-1", "web-2"))
    assert until_standing(console, "AwaitingApproval")["rollout"]["plan"]["fromMoorage"]
    pod = web_pods(console.client_of_old)["web-2"]["metadata"]["name"]
    asked = ("exec", pod, "--", "nslookup", "-type=a", "wiki.corp.example.")
    assert "Overwrote what was changed by hand" in console.log_text("c")
    eventually(lambda: "192.0.2.7" in console.client_of_old.attempt(*asked).stdout)
    assert "import /etc/coredns/*.server" in dns(console.client_of_old)[1]["Corefile"]
    assert starts(console) == console.before["starts"]
    eventually(
        lambda: [each["spec"]["reason"] for each in console.get("attention/")["items"]] == ["PlanAwaitsApproval"], 60
    )


def test_the_approved_plan_makes_watches_and_kube_proxys_flags_work_and_raises_nothing(console):
    digest = console.get(CLUSTER)["status"]["rollout"]["plan"]["digest"]
    console.api.post(f"{CLUSTER}approve/", json={"digest": digest}).raise_for_status()
    until_standing(console, "UpToDate", 400)
    console.until_nodes_ready("c", "control-1", "web-1", "web-2")
    assert_watches_work(console.client_of_old)
    assert "127.0.0.1:10349" in console.host("c", "web-2").run("ss -ltn")
    restarted = {unit for (name, unit), each in starts(console).items() if console.before["starts"][name, unit] != each}
    # The controllers exit by themselves if they lose their lease meanwhile.
    assert restarted - {"kube-controller-manager", "kube-scheduler"} == {"kube-apiserver", "kube-proxy"}
    eventually(lambda: not console.get("attention/")["items"])
    assert [each["spec"]["reason"] for each in console.get("attention/?phase=Cleared")["items"]] == [
        "PlanAwaitsApproval"
    ]
