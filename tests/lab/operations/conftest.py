import pytest

from nodes.drivers.local.hostctl.image import WEB_IMAGE
from tests.support.console import CONTROL, SHORT_LEASE, Console


@pytest.fixture(scope="package")
def console():
    with Console(**SHORT_LEASE) as shared:
        shared.start().build_cluster("c", {"control": {"quantity": 3, **CONTROL}, "web": {"quantity": 2}})
        yield shared
        assert "Traceback" not in shared.output


@pytest.fixture(scope="package")
def kubectl(console):
    """The cluster has a Service with two pods and a PodDisruptionBudget."""
    client, labels = console.kubectl("c"), {"app": "web"}
    container = {"name": "web", "image": WEB_IMAGE, "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1}}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container], "terminationGracePeriodSeconds": 3}}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    client.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
    client("expose", "deployment", "web", "--type=NodePort", "--port=80", "--target-port=8080")
    client("create", "poddisruptionbudget", "web", "--selector=app=web", "--min-available=1")
    client("rollout", "status", "deployment/web", "--timeout=180s")
    return client


@pytest.fixture(scope="package")
def hosts(console):
    return {name: console.host("c", name) for name in console.nodes("c")}
