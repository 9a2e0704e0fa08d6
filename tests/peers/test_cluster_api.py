"""The reconciler against Cluster API's own controllers, with the in-memory machines of its development provider."""

import uuid
from dataclasses import replace
from ipaddress import ip_network

import pytest
from asgiref.sync import async_to_sync

from clusters.kube.client import Api
from clusters.models import Cluster
from console.core.reconcile import loop
from console.core.resource.queue import wake_all
from tests.support.api_server import ApiServer
from tests.support.waiting import eventually

from . import cluster_api
from .cluster_api_manifests import template

pytestmark = pytest.mark.lab
ROUTE = "clusters/shop/"
SECONDS = 400


class Shop:
    """The cluster `shop`, in a namespace of its own on the management cluster."""

    def __init__(self, person, kubectl):
        self.person, self.namespace = person, f"n{uuid.uuid4().hex[:8]}"
        self.kubectl = kubectl

    def create(self, manifest, **variables):
        config = {"managementCluster": "hub", "namespace": self.namespace, "deploymentManifest": manifest}
        config["variables"] = {"WORKER_MACHINE_COUNT": 1, **variables}
        self.person.create("clusters/", "shop", kubernetesVersion="1.33.4", clusterApiConfig=config)

    def change(self, **spec):
        assert (answer := self.person.patch(ROUTE, **spec)).status_code == 200, answer.text

    def run(self):
        rows = Cluster.objects.filter(name="shop")
        wake_all(rows)
        loop.reconcile(Cluster, rows.get().pk)
        return next((each.outcome for each in rows.all()), None)

    def settle(self):
        """Runs until Moorage calls the work done, and returns the version of each Machine at that moment."""

        def is_done():
            outcome = self.run()
            assert outcome.status is not False, outcome
            return outcome.status

        eventually(is_done, SECONDS, lambda: self.kubectl("-n", self.namespace, "get", "cluster-api"), max_pause=2)
        machines = self.all("machines")
        assert all(each["status"]["phase"] == "Running" for each in machines), machines
        return [each["spec"]["version"] for each in machines]

    def delete(self):
        assert self.person.api("DELETE", ROUTE).status_code == 202
        eventually(lambda: self.run() is None, SECONDS, max_pause=2)
        assert self.all("machines") == []

    def all(self, kinds):
        return self.kubectl.get("-n", self.namespace, kinds)["items"]

    @property
    def record(self):
        return Cluster.objects.get(name="shop")

    def node_count(self):
        """Asks the in-memory API server, with the kubeconfig that Moorage stored."""

        async def ask(connection):
            async with Api(connection) as api:
                return len((await api.http.get("api/v1/nodes")).raise_for_status().json()["items"])

        return async_to_sync(ask)(self.record.connection)


@pytest.fixture(scope="module")
def hub(peers, tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("management")) as server:
        cluster_api.start(peers, server)
        with server.controllers():  # for its garbage collector
            yield server


@pytest.fixture
def shop(world, hub, monkeypatch, settings):
    # A lease is renewed over a second connection, which cannot see this test's rows.
    monkeypatch.setattr("console.core.reconcile.run.RENEW_SECONDS", 600)
    settings.MOORAGE = replace(settings.MOORAGE, lease_seconds=600, allowed_addresses=(ip_network("127.0.0.1"),))
    world.root.create("clusters/", "hub", importedConfig={"kubeconfig": hub.kubeconfig()})
    return Shop(world.admin, hub.kubectl)


def test_the_providers_own_template_is_created_scaled_upgraded_and_deleted(shop, peers):
    shop.create(peers.path("cluster-api/cluster-template-in-memory.yaml").read_text())
    eventually(lambda: '"in-memory" not found' in shop.run().message)
    assert shop.record.condition("TopologyReconciled").status is False
    shop.kubectl("-n", shop.namespace, "create", "-f", peers.path("cluster-api/clusterclass-in-memory.yaml"))
    assert shop.settle() == ["v1.33.4"] * 2 and shop.node_count() == 2
    shop.change(clusterApiConfig={"nodePools": [{"name": "md-0", "replicas": 2}]})
    assert shop.settle() == ["v1.33.4"] * 3
    shop.change(kubernetesVersion="1.34.3")
    assert shop.settle() == ["v1.34.3"] * 3
    shop.change(clusterApiConfig={"variables": {"CONTROL_PLANE_MACHINE_COUNT": 3}})
    assert shop.settle() == ["v1.34.3"] * 5
    shop.delete()


@pytest.mark.parametrize("api", ["v1beta2", "v1beta1"])
def test_a_manifest_with_no_topology_is_created_upgraded_changed_and_deleted(shop, api):
    shop.create(template(api, pools=["a", "b"]))
    assert shop.settle() == ["v1.33.4"] * 3 and shop.node_count() == 3
    shop.change(kubernetesVersion="1.34.3")
    assert shop.settle() == ["v1.34.3"] * 3
    shop.change(clusterApiConfig={"deploymentManifest": template(api, pools=["a"])})
    assert shop.settle() == ["v1.34.3"] * 2
    shop.change(clusterApiConfig={"variables": {"BOOT": "2s"}})
    assert shop.settle() == ["v1.34.3"] * 2
    machines = [each["spec"]["backend"]["inMemory"]["vm"] for each in shop.all("devmachines")]
    assert [each["provisioning"]["startupDuration"] for each in machines] == ["2s"] * 2
    assert len(shop.all("devmachinetemplates")) == 1
    shop.delete()
    eventually(lambda: shop.all("cluster-api,secrets") == [], what=lambda: shop.all("cluster-api,secrets"))


@pytest.mark.parametrize(
    ("manifest", "variables", "words"),
    [
        (template(), {"CONTROL_PLANE_MACHINE_COUNT": 2}, "cannot be an even number"),
        (template().replace("  replicas:", "  replica:"), {}, "replica"),
        (template(), {"BOOT": "soon"}, "duration"),
    ],
    ids=["by a webhook", "an unknown field", "not decoded"],
)
def test_a_manifest_that_is_refused_creates_nothing(shop, manifest, variables, words):
    shop.create(manifest, **variables)
    outcome = shop.run()
    assert (outcome.reason, shop.record.phase, shop.all("cluster-api")) == ("Refused", "Failed", [])
    assert words in outcome.message
