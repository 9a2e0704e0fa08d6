"""Pools that look after themselves, on one real cluster."""

import pytest

from nodes.drivers.local.hostctl.image import WEB_IMAGE
from tests.support.console import BUILD_SECONDS, CONTROL, Console, require_local_hosts
from tests.support.waiting import eventually
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
POOL = "clusters/c/nodepools/web/"


@pytest.fixture(scope="module")
def console():
    require_local_hosts()
    with Console() as console:
        console.start().add_cluster("c", {"control": CONTROL, "web": {"quantity": 1}})
        console.until_nodes_ready("c", "control-1", "web-1")
        yield console


def workers(console):
    nodes = [node for node in console.nodes("c").values() if node["spec"]["worker"]]
    return {node["metadata"]["uid"]: node["status"]["phase"] for node in nodes}


def until_workers(console, count, without=()):
    def reached():
        found = workers(console)
        return list(found.values()) == ["Ready"] * count and not found.keys() & set(without) and found

    return eventually(reached, BUILD_SECONDS, lambda: (console.get(POOL)["status"], console.log_text("c")))


def deployment(name, replicas, cpu, **pod):
    container = {"name": "web", "image": WEB_IMAGE, "resources": {"requests": {"cpu": cpu}}}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], **pod}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def reasons(console):
    return [event["spec"]["reason"] for event in console.get("events/?kind=NodePool&name=web")["items"]]


def test_pending_pods_grow_a_pool_that_later_shrinks(console):
    kubectl, first = console.kubectl("c"), until_workers(console, 1)
    cores = int(kubectl.get("node", "web-1")["status"]["allocatable"]["cpu"])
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
    assert (
        console.get(POOL)["spec"]["quantity"],
        reasons(console).count("ScaledUp"),
        reasons(console).count("ScaledDown"),
    ) == (1, 1, 1)
    console.patch(POOL, minQuantity=None, maxQuantity=None)


def test_a_changed_template_rolls_the_nodes_after_consent(console):
    old = until_workers(console, 1)
    console.patch("nodetemplates/this-machine/", engineLabel={"batch": "two"})
    eventually(lambda: console.get(POOL)["status"]["outdatedNodes"])
    assert workers(console) == old
    console.api.post(f"{POOL}roll/").raise_for_status()
    until_workers(console, 1, without=old)
    eventually(lambda: conditions(console.get(POOL))["UpToDate"]["status"] == "True")
    # Consent is for one pool, so the control plane's still waits for its own.
    assert console.api.post("clusters/c/nodepools/control/plan/").json()["replace"] == [["control-1"]]


def test_a_powered_off_worker_is_replaced_by_repair(console):
    old = until_workers(console, 1)
    [name] = set(console.nodes("c")) - {"control-1"}
    console.patch(POOL, deleteNotReadyAfterSecs=3)
    console.api.post(f"clusters/c/nodes/{name}/poweroff/").raise_for_status()
    until_workers(console, 1, without=old)
    assert "Repaired" in reasons(console)
    assert len(console.host_folders()) == len(console.kubectl("c").get("nodes")["items"]) == 2
