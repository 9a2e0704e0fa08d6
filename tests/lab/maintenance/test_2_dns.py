"""Cluster DNS on real hosts, through taints, drains and edits. The tests follow each other."""

import json

import pytest

from nodes.drivers.local.hostctl.image import WEB_IMAGE
from tests.support.console import CONTROL, Console, require_local_hosts
from tests.support.waiting import eventually
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
CLUSTER, WORKER = "clusters/c/", "clusters/c/nodes/web-1/"
OWN = {
    "corp.server": "corp.example:1053 {\n    hosts {\n        192.0.2.7 wiki.corp.example\n    }\n}\n",
    "hosts.override": "hosts {\n    192.0.2.8 printer.example\n    fallthrough\n}\n",
}


@pytest.fixture(scope="module")
def console():
    require_local_hosts()
    with Console() as shared:
        shared.start().add_cluster("c", {"control": CONTROL, "web": {}})
        shared.until_nodes_ready("c", "control-1", "web-1")
        yield shared
        assert "Traceback" not in shared.output


@pytest.fixture(scope="module")
def kubectl(console):
    client = console.kubectl("c")
    pod = {"spec": {"nodeName": "control-1"}}
    client("run", "asker", f"--image={WEB_IMAGE}", f"--overrides={json.dumps(pod)}")
    client("wait", "pod/asker", "--for=condition=Ready", "--timeout=120s")
    return client


def until_resolves(kubectl, name="kubernetes.default.svc.cluster.local", address=".0.1"):
    def answer():
        return kubectl.attempt("exec", "asker", "--", "nslookup", "-type=a", f"{name}.").stdout

    eventually(lambda: any(line.endswith(address) for line in answer().splitlines()), 180, answer)


def until_dns_is_on(kubectl, *nodes):
    def running():
        pods = kubectl.get("-n", "kube-system", "pods", "-l", "k8s-app=kube-dns")["items"]
        return [pod["spec"]["nodeName"] for pod in pods if pod["status"]["phase"] == "Running"]

    eventually(lambda: running() == list(nodes), 120, running)
    until_resolves(kubectl)


def test_dns_outlives_a_taint_and_a_drain_of_the_only_worker(console, kubectl):
    console.patch(f"{CLUSTER}nodepools/web/", nodeTaints=[{"key": "gpu", "effect": "NoSchedule"}])
    eventually(lambda: kubectl.get("node", "web-1")["spec"].get("taints"))
    console.api.post(f"{WORKER}drain/").raise_for_status()
    console.until_phase(WORKER, "Drained", 120)
    until_dns_is_on(kubectl, "control-1")
    assert conditions(console.until_phase(CLUSTER, "Degraded"))["WorkersReady"]["reason"] == "NoUsableWorker"

    console.api.post(f"{WORKER}uncordon/").raise_for_status()
    until_dns_is_on(kubectl, "web-1")
    console.until_phase(CLUSTER, "Ready")


def test_the_users_own_zones_and_lines_answer(kubectl):
    kubectl("-n", "kube-system", "patch", "configmap", "coredns", "-p", json.dumps({"data": OWN}))
    until_resolves(kubectl, "wiki.corp.example", "192.0.2.7")
    until_resolves(kubectl, "printer.example", "192.0.2.8")


def test_a_deleted_service_comes_back(kubectl):
    kubectl("-n", "kube-system", "delete", "service", "kube-dns")
    until_resolves(kubectl, "wiki.corp.example", "192.0.2.7")


def test_dns_with_no_pod_is_raised(console, kubectl):
    kubectl("-n", "kube-system", "scale", "deployment", "coredns", "--replicas=0")
    console.until_phase(CLUSTER, "Degraded", 60)
    eventually(lambda: "DNSUnavailable" in [each["spec"]["reason"] for each in console.get("attention/")["items"]], 90)
