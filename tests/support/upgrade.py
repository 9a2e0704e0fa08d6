"""A cluster with three control planes on the release before the newest, and a Service with a budget."""

from contextlib import contextmanager

from nodes.binaries.releases import VERSIONS
from nodes.drivers.local.hostctl.image import WEB_IMAGE

from .console import CONTROL
from .traffic import Caller, Writer, api_servers
from .waiting import eventually

NEW, OLD = VERSIONS[:2]
CONTROLS, WORKERS = ("control-1", "control-2", "control-3"), ("web-1", "web-2", "web-3")
CLUSTER = "clusters/c/"


def build(console):
    pools = {"control": {"quantity": 3, **CONTROL}, "web": {"quantity": len(WORKERS)}}
    console.start().add_cluster("c", pools, kubernetesVersion=OLD)
    console.until_nodes_ready("c", *CONTROLS, *WORKERS)
    kubectl, labels = console.kubectl("c"), {"app": "web"}
    probe = {"httpGet": {"port": 8080}, "periodSeconds": 1}
    pod = {
        "containers": [{"name": "web", "image": WEB_IMAGE, "readinessProbe": probe}],
        "terminationGracePeriodSeconds": 3,
    }
    spec = {
        "replicas": 2,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    kubectl.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
    kubectl("expose", "deployment", "web", "--type=NodePort", "--port=80", "--target-port=8080")
    kubectl("create", "poddisruptionbudget", "web", "--selector=app=web", "--min-available=1")
    kubectl("rollout", "status", "deployment/web", "--timeout=180s")
    return kubectl


@contextmanager
def traffic(console, kubectl):
    servers, port = api_servers(console), kubectl.get("service", "web")["spec"]["ports"][0]["nodePort"]
    with Writer(kubectl, lambda: servers) as writer, Caller(f"http://{servers[0]}:{port}/") as caller:
        yield writer, caller


def standing(console):
    found = console.get(CLUSTER)["status"]["conditions"]
    return next((each for each in found if each["type"] == "UpToDate"), {"reason": ""})


def until_standing(console, reason, seconds=120):
    def reached():
        assert "Traceback" not in console.output, console.output
        assert reason == "Stopped" or standing(console)["reason"] != "Stopped", standing(console)
        return standing(console)["reason"] == reason

    eventually(reached, seconds, lambda: (standing(console), console.log_text("c")[-3000:]))
    return console.get(CLUSTER)["status"]


def plan(console, **spec):
    return console.api.post(f"{CLUSTER}plan/", json={"spec": spec}).raise_for_status().json()


def carry_out(console, seconds=200, **spec):
    """With the approval given up front."""
    before = console.get("events/?search=carried out")["count"]
    console.patch(CLUSTER, **spec, approvedPlan=plan(console, **spec)["digest"])
    eventually(lambda: console.get(CLUSTER)["status"]["rollout"], 60)
    until_standing(console, "UpToDate", seconds)
    eventually(lambda: console.get("events/?search=carried out")["count"] > before)
