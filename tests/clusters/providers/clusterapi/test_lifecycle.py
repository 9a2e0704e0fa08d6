"""The reconciler on a real API server. It and the stand-in take turns, so nothing waits for time to pass."""

import base64
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from ipaddress import ip_network

import pytest
from asgiref.sync import async_to_sync
from werkzeug import Request, Response
from werkzeug.utils import redirect

from clusters.kube.client import Api
from clusters.kube.errors import Unreachable
from clusters.models import Cluster
from clusters.providers.clusterapi.management import ManagementApi
from clusters.watch import health
from console.core.models import Event, LogLine
from console.core.outcomes import Outcome
from console.core.reconcile import loop
from console.core.resource.queue import wake_all
from tests.support import forms
from tests.support.api_server import ApiServer
from tests.support.cluster_api import ClusterApi
from tests.support.cluster_api_kinds import template, topology
from tests.support.loopback import LoopbackService
from tests.support.world import conditions, errors, kubeconfig_text

pytestmark = pytest.mark.lab
ROUTE, AT = "clusters/shop/", "spec.clusterApiConfig."


class Templates(LoopbackService):
    def __init__(self):
        self.text, self.requested = template(), []

    def url(self, path):
        return f"http://127.0.0.1:{self.port}/{path}"

    def __call__(self, environ, respond):
        path = Request(environ).path
        self.requested.append(path)
        answers = {
            "/latest": redirect("/template"),
            "/template": Response(self.text),
            "/away": redirect(f"http://127.0.0.2:{self.port}/template"),
            "/huge": Response(iter([b"#" * 2**19] * 3)),
        }
        return answers.get(path, Response(status=404))(environ, respond)


class Shop:
    """The cluster `shop`, in a namespace of its own on the management cluster `hub`."""

    def __init__(self, world, capi):
        self.person, self.capi, self.namespace = world.admin, capi, f"n{uuid.uuid4().hex[:8]}"

    def create(self, version="1.33.4", **config):
        source = {} if "configurationEndpoint" in config else {"deploymentManifest": template(self.capi.api)}
        config = {"managementCluster": "hub", "namespace": self.namespace, **source, **config}
        self.person.create("clusters/", "shop", kubernetesVersion=version, clusterApiConfig=config)

    def change(self, **config):
        assert (answer := self.person.patch(ROUTE, clusterApiConfig=config)).status_code == 200, answer.text

    def run(self):
        """One run. Returns its outcome, or None if the record is gone."""
        rows = Cluster.objects.filter(name="shop")
        wake_all(rows)
        loop.reconcile(Cluster, rows.get().pk)
        return next((each.outcome for each in rows.all()), None)

    def settle(self):
        for _ in range(15):
            outcome = self.run()
            if outcome is None or outcome.status is not None:
                return outcome
            self.capi.tick()
            self.capi.tick()
        raise AssertionError(outcome)

    def delete(self):
        assert self.person.api("DELETE", ROUTE).status_code == 202
        assert self.settle() is None

    def get(self, kind, name):
        return self.capi.get(kind, self.namespace, name)

    def put(self, kind, name, **body):
        self.capi.put("Namespace", None, self.namespace)
        return self.capi.put(kind, self.namespace, name, **body)

    @property
    def record(self):
        return Cluster.objects.get(name="shop")

    @property
    def objects(self):
        return self.capi.names(self.namespace)

    @property
    def kubelets(self):
        nodes = self.capi.nodes.get("api/v1/nodes").json()["items"]
        return [each["status"]["nodeInfo"]["kubeletVersion"] for each in nodes]


@pytest.fixture(scope="module")
def capi(tmp_path_factory):
    workload = ApiServer(tmp_path_factory.mktemp("workload"))
    with ExitStack() as stack, ThreadPoolExecutor(1) as thread:
        starting = thread.submit(stack.enter_context, workload)  # while the other server starts and gets its CRDs
        stand_in = ClusterApi(stack.enter_context(ApiServer(tmp_path_factory.mktemp("management"))), workload)
        starting.result()
        yield stand_in


@pytest.fixture
def shop(world, capi, monkeypatch, settings):
    # A lease is renewed over a second connection, which cannot see this test's rows.
    monkeypatch.setattr("console.core.reconcile.run.RENEW_SECONDS", 600)
    settings.MOORAGE = replace(settings.MOORAGE, lease_seconds=600)
    world.root.create("clusters/", "hub", importedConfig={"kubeconfig": capi.management.kubeconfig()})
    capi.serve("v1beta2")
    capi.is_held, capi.topology_error, capi.faults = False, "", []
    yield (shop := Shop(world, capi))
    capi.clear(shop.namespace)
    assert capi.faults == []


@pytest.fixture
def templates():
    with Templates() as service:
        yield service


@pytest.fixture
def loopback_allowed(settings):
    settings.MOORAGE = replace(settings.MOORAGE, allowed_addresses=(ip_network("127.0.0.1"),))


def probe(connection):
    async def ask():
        async with Api(connection) as api:
            return await health.probe(api)

    return async_to_sync(ask)().ready.status


@pytest.mark.parametrize(("api", "has_topology"), [("v1beta1", False), ("v1beta2", False), ("v1beta2", True)])
def test_it_is_created_scaled_upgraded_and_deleted(shop, capi, loopback_allowed, api, has_topology):
    capi.serve(api)
    capi.is_held = True
    shop.create(**{"deploymentManifest": topology(api)} if has_topology else {"variables": {"WORKER_MACHINE_COUNT": 1}})
    for _ in range(3):
        shop.run()
        capi.tick()
    waiting = shop.person.get(ROUTE)
    assert waiting["status"]["phase"] == "Provisioning"
    assert conditions(waiting)["ControlPlaneReady"]["message"] == "Waiting for the first machine"
    capi.is_held = False
    assert shop.settle().status and probe(shop.record.connection)
    assert shop.kubelets == ["v1.33.4"] * 2

    assert shop.person.pages.post("/clusters/shop/scale/", {"pool": "shop-md-0", "step": 1}).status_code == 302
    assert shop.settle().status and len(shop.kubelets) == 3
    assert conditions(shop.person.get(ROUTE))["PoolsReady"]["message"] == "shop-md-0: 2 of 2 ready."
    assert "2 of 2 ready" in shop.person.pages.get("/clusters/shop/").text

    for version, words in (("1.32.3", "cannot go back"), ("1.35.0", "Go to 1.34 first")):
        assert words in errors(shop.person.patch(ROUTE, kubernetesVersion=version))["spec.kubernetesVersion"]
    shop.person.patch(ROUTE, kubernetesVersion="1.34.3")
    assert shop.settle().status and shop.kubelets == ["v1.34.3"] * 3
    images = [each["spec"]["image"] for each in capi.all("LabMachineTemplate", shop.namespace)]
    assert images == ([] if has_topology else ["lab/node:v1.34.3"])
    assert shop.record.condition("Updating").status is False

    shop.delete()
    assert (shop.objects, shop.kubelets) == (set(), [])


def test_pools_come_and_go_with_the_manifest_and_only_a_stated_size_is_kept(shop, capi):
    shop.create(deploymentManifest=template(pools=["md-0", "windows"]))
    shop.settle()
    assert forms.submit(shop.person, "/clusters/shop/edit/", **{"pool_shop-md-0": 1}).status_code == 302
    shop.run()
    for pool in ("shop-md-0", "shop-windows"):
        capi.patch("MachineDeployment", shop.namespace, pool, spec={"replicas": 2})
    assert shop.settle().status
    assert [each["spec"]["replicas"] for each in capi.all("MachineDeployment", shop.namespace)] == [1, 2]

    shop.change(deploymentManifest=template())
    assert shop.settle().status and not shop.get("MachineDeployment", "shop-windows")


def test_an_upgrade_is_not_done_while_a_pool_still_counts_old_machines_as_up_to_date(shop, capi):
    shop.create(variables={"WORKER_MACHINE_COUNT": 1})
    shop.settle()
    shop.person.patch(ROUTE, kubernetesVersion="1.34.3")
    for _ in range(20):
        if shop.run().status:
            break
        capi.tick()
    assert shop.kubelets == ["v1.34.3"] * 2 and shop.record.outcome.status


def test_a_removed_pools_secret_stays_until_its_machines_are_gone(shop, capi):
    shop.create(deploymentManifest=template(pools=["md-0", "old"]), variables={"WORKER_MACHINE_COUNT": 1})
    shop.settle()
    capi.is_held = True
    shop.change(deploymentManifest=template().replace("-login", "-other"))
    for _ in range(3):
        assert shop.run().status is None
        capi.tick()
    assert shop.record.condition("Updating").message == "Cluster API is removing the pool shop-old: 1 left to remove."
    assert shop.get("Secret", "shop-login")
    capi.is_held = False
    assert shop.settle().status and len(shop.kubelets) == 2 and not shop.get("Secret", "shop-login")


def test_a_change_of_topology_is_not_done_before_cluster_api_has_applied_it(shop, capi):
    def reported():
        assert shop.run().status is None
        return shop.record.condition("TopologyReconciled").status, shop.record.condition("Updating").message

    shop.create(deploymentManifest=topology())
    shop.settle()
    shop.change(deploymentManifest=topology().replace("{replicas: 1}", "{replicas: 3}"))
    shop.run()
    assert reported()[1] == "Cluster API has not applied the topology yet."
    capi.topology_error = "No such class"
    capi.tick()
    assert reported() == (False, "Cluster API has not applied the topology yet. No such class")
    capi.topology_error = ""
    assert shop.settle().status and len(shop.kubelets) == 4

    shop.person.patch(ROUTE, kubernetesVersion="1.34.3")
    shop.run()
    capi.tick()
    assert reported()[0] is None


@pytest.mark.parametrize(
    "pause", [{"spec": {"paused": True}}, {"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}}]
)
def test_a_pause_is_reported(shop, capi, pause):
    shop.create()
    shop.run()
    capi.patch("Cluster", shop.namespace, "shop", **pause)
    assert "is paused" in shop.run().message
    shop.person.api("DELETE", ROUTE)
    assert "is paused" in shop.run().message


def test_the_management_cluster_namespace_and_references_are_immutable_once_applied(shop):
    shop.create()
    shop.run()
    shop.person.create("clusters/", "second", importedConfig={"kubeconfig": kubeconfig_text()})
    for config, field in (
        ({"managementCluster": "second"}, "managementCluster"),
        ({"namespace": "elsewhere"}, "namespace"),
        ({"variables": {"CLUSTER_NAME": "other"}, "nodePools": None}, "deploymentManifest"),
        ({"deploymentManifest": template().replace("-control-plane", "-new")}, "deploymentManifest"),
    ):
        assert "cannot" in errors(shop.person.patch(ROUTE, clusterApiConfig=config))[AT + field]


@pytest.mark.parametrize(("kind", "name"), [("Cluster", "shop"), ("Secret", "shop-login")])
def test_objects_that_moorage_did_not_create_are_neither_taken_over_nor_deleted(shop, kind, name):
    theirs = shop.put(kind, name)
    shop.create()
    assert (shop.run().reason, shop.record.phase) == ("NameTaken", "Failed")
    shop.delete()
    assert (shop.objects, shop.get(kind, name)) == ({f"{kind} {name}"}, theirs)


def test_an_object_created_between_reading_and_applying_is_left_alone(shop, capi):
    theirs = shop.put("LabCluster", "shop", spec={"whose": "theirs"})
    ours = {"apiVersion": theirs["apiVersion"], "kind": "LabCluster", "metadata": {"name": "shop"}, "spec": {}}

    async def apply(live):
        async with Api(hub) as api:
            await ManagementApi(api, shop.namespace, set(), {}).apply(ours, live)

    hub = Cluster.objects.get(name="hub").connection
    for live in (None, {"metadata": {"uid": str(uuid.uuid4())}}):
        with pytest.raises(Outcome, match="refused the LabCluster shop"):
            async_to_sync(apply)(live)
    assert shop.get("LabCluster", "shop") == theirs


def test_a_cluster_that_was_replaced_is_neither_recreated_nor_deleted(shop, capi):
    shop.create()
    shop.settle()
    capi.clear(shop.namespace)
    assert (shop.run().reason, shop.get("Cluster", "shop")) == ("Gone", None)
    theirs = shop.put("Cluster", "shop")
    before = shop.objects
    shop.person.api("DELETE", ROUTE)
    assert shop.run() is None
    assert (shop.get("Cluster", "shop"), shop.objects) == (theirs, before)


def test_nothing_is_applied_until_the_four_providers_match(shop, capi):
    keys = [f"{each}ProviderVersion" for each in ("core", "bootstrap", "controlPlane", "infrastructure")]
    shop.create(**dict.fromkeys(keys, "v1.1"))
    outcome = shop.run()
    assert (outcome.reason, outcome.message.count("must be v1.1,"), shop.objects) == ("ProviderMismatch", 4, set())
    assert "has lab v0.4.0" in shop.record.condition("ProvidersMatch").message

    capi.install("InfrastructureProvider", "other", "v2.0.0")
    shop.change(**dict(zip(keys, ["v1.11", "1.11.2", "kubeadm:v1.11.2", "v0.4"], strict=True)))
    assert "several infrastructure providers" in shop.run().message
    shop.change(infrastructureProviderVersion="lab:v0.4")
    assert shop.settle().status and shop.record.condition("ProvidersMatch").status


@pytest.mark.parametrize(
    ("config", "reason", "words"),
    [
        ({"secretVariables": {"IMAGE": "hunter2"}}, "Refused", "spec.image"),
        ({"deploymentManifest": template().replace("lab/node", "hunter2")}, "Refused", "spec.image"),
        ({"secretVariables": {"WORKER_MACHINE_COUNT": "hunter2"}}, "Refused", "spec.replicas"),
        ({"deploymentManifest": template().replace("kind: Secret", "kind: Hidden")}, "KindMissing", "Hidden of v1"),
    ],
)
def test_a_manifest_that_the_server_refuses_creates_nothing_and_is_not_quoted(shop, caplog, config, reason, words):
    shop.create(**config)
    outcome = shop.run()
    assert (outcome.reason, shop.record.phase, shop.objects) == (reason, "Failed", set())
    assert words in outcome.message
    assert "hunter2" not in str(
        [shop.person.get(ROUTE), *Event.objects.values(), *LogLine.objects.values(), caplog.text]
    )


def test_a_template_is_fetched_once_and_values_arrive_as_typed(shop, templates, loopback_allowed):
    password = 'a "b"\n---\nkind: é😀 ${IMAGE}'
    shop.create(configurationEndpoint=templates.url("latest"), secretVariables={"PASSWORD": password})
    assert shop.settle().status
    assert base64.b64decode(shop.get("Secret", "shop-login")["data"]["password"]).decode() == password
    assert shop.get("LabCluster", "shop")["spec"] == {"networks": ["10.0.0.0/16"]}
    shop.change(variables={"WORKER_MACHINE_COUNT": 1})
    assert shop.settle().status and templates.requested == ["/latest", "/template"]


@pytest.mark.parametrize(
    ("path", "reason"), [("away", "AddressRefused"), ("huge", "TooLarge"), ("x", "DownloadFailed")]
)
def test_a_redirect_and_the_size_are_checked(shop, templates, loopback_allowed, path, reason):
    shop.create(configurationEndpoint=templates.url(path))
    assert (shop.run().reason, templates.requested) == (reason, [f"/{path}"])


def test_a_tenant_reaches_the_console_neither_by_template_nor_by_kubeconfig(shop, world, templates):
    shop.create(configurationEndpoint=templates.url("template"))
    assert (shop.run().reason, templates.requested) == ("AddressRefused", [])
    shop.delete()

    shop.person = world.root  # but ada administers hub, and can write the Secret
    shop.create(configurationEndpoint=templates.url("template"))
    assert shop.settle().status
    with pytest.raises(Unreachable, match="belongs to the console's own machine"):
        probe(shop.record.connection)


def test_a_superusers_address_stays_trusted_through_a_rotation_but_not_a_move(shop, world, capi):
    Cluster.objects.filter(name="hub").update(superuser_only=True)
    shop.person = world.root
    shop.create()
    shop.settle()
    Cluster.objects.filter(name="hub").update(superuser_only=False)
    capi.issue_kubeconfig(shop.namespace, "shop")
    shop.run()
    assert probe(shop.record.connection)
    capi.issue_kubeconfig(shop.namespace, "shop", capi.management.kubeconfig())
    shop.run()
    with pytest.raises(Unreachable, match="belongs to the console's own machine"):
        probe(shop.record.connection)


def test_a_cluster_becomes_superuser_only_with_its_management_cluster(shop):
    shop.create()
    Cluster.objects.filter(name="hub").update(superuser_only=True)
    assert AT + "managementCluster" in errors(shop.person.patch(ROUTE, kubernetesVersion="1.34.3"))
    shop.run()
    assert shop.person.api("DELETE", ROUTE).status_code == 403


def test_the_kubeconfig_is_followed_even_while_a_change_is_refused(shop, capi, loopback_allowed):
    shop.create()
    shop.settle()
    first = shop.record.connection
    shop.change(variables={"IMAGE": "unknown"})
    assert shop.run().reason == "Refused"
    capi.issue_kubeconfig(shop.namespace, "shop")
    assert shop.run().reason == "Refused"
    second = shop.record.connection
    assert second.certificate != first.certificate and probe(second)

    capi.issue_kubeconfig(shop.namespace, "shop", capi.workload.kubeconfig({"exec": {"command": "aws"}}))
    assert (shop.run().reason, shop.record.connection) == ("UnusableKubeconfig", second)


def test_a_final_error_of_cluster_api_is_shown(shop, capi):
    capi.serve("v1beta1")
    shop.create(secretVariables={"PASSWORD": "hunter2"})
    shop.run()
    capi.patch("Cluster", shop.namespace, "shop", "/status", status={"failureMessage": "hunter2 is over its quota"})
    assert (shop.run().message, shop.record.phase) == ("Cluster API says: … is over its quota", "Failed")


def test_a_deletion_waits_for_the_management_cluster_and_force_says_what_stays(shop, world, capi):
    shop.create()
    shop.run()
    world.root.patch("clusters/hub/", importedConfig={"kubeconfig": capi.management.kubeconfig({"token": "wrong"})})
    shop.person.api("DELETE", ROUTE)
    assert "Management cluster hub" in shop.run().message
    leftovers = shop.person.api("DELETE", f"{ROUTE}?force=true").json()["leftovers"]
    assert f"The Cluster {shop.namespace}/shop on hub" in leftovers[0] and shop.get("Cluster", "shop")
