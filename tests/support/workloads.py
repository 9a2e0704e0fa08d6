"""A web server on each worker, and ways to call it."""

import json

from nodes.drivers.local.hostctl.image import WEB_IMAGE

from .waiting import eventually

#: The web image ignores SIGTERM, so by default each of its pods would take 30 s to stop.
QUICK_STOP = {"terminationGracePeriodSeconds": 1}
#: The same, for `kubectl run`.
QUICK_STOP_FLAG = f"--overrides={json.dumps({'spec': QUICK_STOP})}"


def create_bare_pod(kubectl, name, node):
    """Creates a pod that has no controller, which blocks a drain."""
    spec = {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [{"name": "web", "image": WEB_IMAGE}]}
    kubectl.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})


def deploy_web(kubectl, replicas, name="web"):
    """Creates a Deployment with at most one pod per node, and its Service."""
    labels = {"app": name}
    anti_affinity = {"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"}
    pod = {
        "containers": [{"name": "web", "image": WEB_IMAGE}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [anti_affinity]}},
        **QUICK_STOP,
    }
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    kubectl.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
    kubectl("expose", "deployment", name, "--port=80", "--target-port=8080")
    kubectl("rollout", "status", f"deployment/{name}", "--timeout=180s")


def web_pods(kubectl, name="web"):
    """Returns the running pods of a Deployment, by node."""
    pods = kubectl.get("pods", f"--selector=app={name}", "--field-selector=status.phase=Running")["items"]
    return {pod["spec"]["nodeName"]: pod for pod in pods if not pod["metadata"].get("deletionTimestamp")}


def assert_pods_reach_each_other(kubectl, nodes, service="web"):
    """Checks that from the pod on each node, the Service's DNS name leads to the pod on every node."""

    def all_answer():
        pods = web_pods(kubectl, service.partition(".")[0])
        names = {pod["metadata"]["name"] for pod in pods.values()}
        calls = f"for call in $(seq 30); do timeout 3 wget -qO- {service} || exit; done"
        answers = (set(kubectl.attempt("exec", name, "--", "sh", "-c", calls).stdout.split()) for name in names)
        return set(pods) == set(nodes) and all(found == names for found in answers)

    eventually(all_answer, 180, lambda: kubectl("get", "pods", "-A", "-o", "wide"))
