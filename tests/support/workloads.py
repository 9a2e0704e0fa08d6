"""A web server on each worker, and ways to call it."""

from nodes.drivers.local.hostctl.image import WEB_IMAGE

from .waiting import eventually


def deploy_web(kubectl, replicas):
    labels = {"app": "web"}
    apart = {"labelSelector": {"matchLabels": labels}, "topologyKey": "kubernetes.io/hostname"}
    pod = {
        "containers": [{"name": "web", "image": WEB_IMAGE}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
    }
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    kubectl.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
    kubectl("expose", "deployment", "web", "--port=80", "--target-port=8080")
    kubectl("rollout", "status", "deployment/web", "--timeout=180s")


def web_pods(kubectl):
    """The running pods, by node."""
    pods = kubectl.get("pods", "--selector=app=web", "--field-selector=status.phase=Running")["items"]
    return {pod["spec"]["nodeName"]: pod for pod in pods if not pod["metadata"].get("deletionTimestamp")}


def assert_pods_reach_each_other(kubectl, nodes, service="web"):
    """From the pod on each node, the Service's name leads to the pod on every node."""

    def all_answer():
        pods = web_pods(kubectl)
        names = {pod["metadata"]["name"] for pod in pods.values()}
        calls = f"for call in $(seq 30); do timeout 3 wget -qO- {service} || exit; done"
        answers = (set(kubectl.attempt("exec", name, "--", "sh", "-c", calls).stdout.split()) for name in names)
        return set(pods) == set(nodes) and all(found == names for found in answers)

    eventually(all_answer, 180, lambda: kubectl("get", "pods", "-A", "-o", "wide"))
