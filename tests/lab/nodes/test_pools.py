"""Autoscaling, rolling replacement and repair of a pool, on one real cluster."""

import pytest

from nodes.drivers.local.hostctl.image import WEB_IMAGE
from tests.support.console import BUILD_SECONDS, CONTROL, Console
from tests.support.waiting import eventually
from tests.support.workloads import QUICK_STOP
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
POOL = "clusters/c/nodepools/web/"


@pytest.fixture(scope="module")
def console():
    with Console() as console:
        console.start().build_cluster("c", {"control": CONTROL, "web": {}})
        yield console


def workers(console):
    nodes = [node for node in console.nodes("c").values() if node["spec"]["worker"]]
    return {node["metadata"]["uid"]: node["status"]["phase"] for node in nodes}


def until_workers(console, count, without=()):
    def reached():
        found = workers(console)
        is_reached = list(found.values()) == ["Ready"] * count and found.keys().isdisjoint(without)
        return found if is_reached else None

    return eventually(reached, BUILD_SECONDS, lambda: (console.get(POOL)["status"], console.log_text("c")))


def deployment(name, replicas, cpu, **pod):
    container = {"name": "web", "image": WEB_IMAGE, "resources": {"requests": {"cpu": cpu}}}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], **QUICK_STOP, **pod}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def reasons(console):
    return [event["spec"]["reason"] for event in console.get("events/?kind=NodePool&name=web")["items"]]


def test_pending_pods_grow_a_pool_that_later_shrinks(console):
    kubectl, first = console.kubectl("c"), until_workers(console, 1)
    cores = int(kubectl.get("node", "web-1")["status"]["capacity"]["cpu"])
    kubectl.create(deployment("huge", 1, cores + 1), deployment("choosy", 1, "1m", nodeSelector={"disk": "ssd"}))
    kubectl.create(deployment("web", 1, f"{cores * 600}m"))
    console.patch(POOL, minQuantity=1, maxQuantity=3, scaleDownAfterSecs=5)
    eventually(lambda: conditions(console.get(POOL)).get("Autoscaling", {}).get("reason") == "Steady")

    kubectl("scale", "deployment/web", "--replicas=2")
    kubectl("rollout", "status", "deployment/web", "--timeout=190s")
    until_workers(console, 2)
    eventually(lambda: conditions(console.get(POOL))["Autoscaling"]["reason"] == "Steady")

    kubectl("scale", "deployment/web", "--replicas=1")
    assert until_workers(console, 1) == first
    assert console.get(POOL)["spec"]["quantity"] == 1
    assert (reasons(console).count("ScaledUp"), reasons(console).count("ScaledDown")) == (1, 1)
    console.patch(POOL, minQuantity=None, maxQuantity=None)


def test_a_changed_template_rolls_the_nodes_after_approval(console):
    old = until_workers(console, 1)
    console.patch("nodetemplates/this-machine/", engineLabel={"batch": "two"})
    eventually(lambda: console.get(POOL)["status"]["outdatedNodes"])
    assert workers(console) == old
    console.api.post(f"{POOL}roll/").raise_for_status()
    until_workers(console, 1, without=old)
    eventually(lambda: conditions(console.get(POOL))["UpToDate"]["status"] == "True")
    # An approval covers one pool, so the control plane's pool still waits.
    assert console.api.post("clusters/c/nodepools/control/plan/").json()["replace"] == [["control-1"]]


def test_a_powered_off_worker_is_replaced_by_repair(console):
    old = until_workers(console, 1)
    [name] = set(console.nodes("c")) - {"control-1"}
    console.patch(POOL, deleteNotReadyAfterSecs=3)
    console.api.post(f"clusters/c/nodes/{name}/poweroff/").raise_for_status()
    until_workers(console, 1, without=old)
    assert "Repaired" in reasons(console)
    assert len(console.host_folders()) == len(console.kubectl("c").get("nodes")["items"]) == 2
