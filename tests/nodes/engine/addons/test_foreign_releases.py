"""Add-ons beside Helm releases that people installed themselves, with real helm on a real API server."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from clusters.models import Cluster
from console.core.models import Event
from console.core.reconcile import loop
from console.core.resource import status
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from nodes.engine.addons import reconciler
from nodes.models import AddOn
from tests.support import oci
from tests.support.mirror import Mirror
from tests.support.world import conditions, reconcile_due

from .test_reconciler import ADD_ONS, MANIFEST, kubectl, reconciled  # noqa: F401

pytestmark = [pytest.mark.lab, pytest.mark.django_db(transaction=True)]
TEMPLATE = "{apiVersion: v1, kind: ConfigMap, metadata: {name: mine}, data: {by: '{{ .Values.by }}'}}"


@pytest.fixture
def shop(world, kubectl, tmp_path, request):  # noqa: F811
    class Shop:
        station, namespace = oci.Workstation(tmp_path, ""), f"n{abs(hash(request.node.name))}"
        chart = station.package("mine", "1.0.0", TEMPLATE)

        def helm(self, *arguments, **variables):
            place = (f"--kubeconfig={kubectl.path}", f"--namespace={self.namespace}")
            return oci.output(self.station.run("helm", *arguments, *place, **variables))

        def install_by_hand(self, *options, **variables):
            self.helm("install", "mine", self.chart, "--create-namespace", "--set=by=hand", *options, **variables)

        def add(self, chart=None, **spec):
            source = {"chart": f"{served.url}/{chart or self.chart}", "values": "by: moorage"}
            world.root.create(ADD_ONS, "mine", targetNamespace=self.namespace, **source, **spec)

        def delete(self):
            world.root.api("DELETE", f"{ADD_ONS}mine/")
            reconcile_due(AddOn)
            assert not AddOn.objects.exists()

        def by(self):
            found = kubectl("get", "-n", self.namespace, "configmap", "mine", "--ignore-not-found", "-o", "json")
            return json.loads(found)["data"]["by"] if found else None

    with Mirror(Shop.station.folder) as served:
        yield Shop()


def as_in_first_release(installed, **columns):
    status.write(AddOn.objects.get(), installed, **{"was_started": True, **columns})


def after_restore():
    wake_all(Cluster.objects.all())
    run = loop.claim(Cluster, Cluster.objects.get().pk)
    reconciler.reinstall_after_restore(run.obj, run)
    Cluster.objects.update(lease=None, lease_until=None)


@pytest.mark.parametrize("driver", ["secret", "configmap"])
def test_a_foreign_release_is_refused_and_never_uninstalled(world, shop, driver):
    shop.install_by_hand(HELM_DRIVER=driver)
    shop.add()
    refused = reconciled(world, "mine")
    assert (refused["status"]["phase"], conditions(refused)["Installed"]["reason"]) == ("Failed", "NotOurs")
    assert "nothing in the cluster changes" in AddOn.objects.get().deletion_warning
    shop.delete()
    assert shop.by() == "hand"


def test_an_adopted_release_is_ours_from_then_on_even_after_an_upgrade_by_hand(world, shop):
    shop.install_by_hand()
    shop.add()
    reconciled(world, "mine")
    world.root.patch(f"{ADD_ONS}mine/", adopt=True)
    assert (reconciled(world, "mine")["status"]["phase"], shop.by()) == ("Ready", "moorage")
    shop.helm("upgrade", "mine", shop.chart, "--set=by=hand")
    saved = world.root.patch(f"{ADD_ONS}mine/", adopt=False, values="by: later").json()
    assert saved["status"]["phase"] == "Updating"
    assert (reconciled(world, "mine")["status"]["phase"], shop.by()) == ("Ready", "later")
    shop.delete()
    assert shop.by() is None


def test_a_release_that_took_the_name_after_a_failed_fetch_stays(world, shop):
    shop.add("missing.tgz", adopt=True)
    assert conditions(reconciled(world, "mine"))["Installed"]["status"] == "False"
    shop.install_by_hand()
    shop.delete()
    assert shop.by() == "hand" and Event.objects.filter(reason="LeftAlone").exists()


def test_a_release_of_the_first_version_is_recognised_once(world, shop):
    shop.add()
    shop.install_by_hand()
    as_in_first_release(Condition("Installed", True), installed_generation=1)
    reconciled(world, "mine")
    world.root.patch(f"{ADD_ONS}mine/", values="by: later")
    assert (reconciled(world, "mine")["status"]["phase"], shop.by()) == ("Ready", "later")
    shop.helm("uninstall", "mine")
    shop.install_by_hand()
    shop.delete()
    assert shop.by() == "hand"


@pytest.mark.parametrize(
    ("installed", "age"),
    [
        (Condition("Installed", False, "DownloadFailed"), -1),
        (Condition("Installed", False, "HelmFailed"), 1),
        (Condition("Installed", True), 10),
        (Condition("Installed", True, since="2020-01-01T00:00:00Z"), -1),
    ],
    ids=["never fetched", "failed on it", "upgraded it", "replaced since"],
)
def test_a_release_that_the_first_version_did_not_make_is_not_taken_for_its_own(shop, installed, age):
    shop.add()
    shop.install_by_hand()
    as_in_first_release(installed, created_at=timezone.now() + timedelta(minutes=age))
    shop.delete()
    assert shop.by() == "hand"


def test_a_restore_does_not_bring_back_a_deleted_add_on_and_leaves_other_releases(world, shop):
    shop.add()
    reconciled(world, "mine")
    owner = f"--labels=moorage.io/owner={AddOn.objects.get().uid}"
    shop.delete()
    shop.install_by_hand(owner)  # as the snapshot had it
    after_restore()
    assert shop.by() is None
    shop.install_by_hand()
    after_restore()
    assert shop.by() == "hand"


def test_a_foreign_crd_is_used_if_identical_and_otherwise_left_alone(world, kubectl):  # noqa: F811
    kubectl("apply", "-f", "-", stdin=MANIFEST.partition("comes second")[2])
    world.root.create(ADD_ONS, "boats", manifest=MANIFEST)
    assert reconciled(world, "boats")["status"]["phase"] == "Ready"
    world.root.patch(f"{ADD_ONS}boats/", manifest=MANIFEST.replace("plural: boats", "plural: boats, shortNames: [b]"))
    assert conditions(reconciled(world, "boats"))["Installed"]["reason"] == "NotOurs"
    assert "shortNames" not in kubectl.get("crd", "boats.example.org")["spec"]["names"]
    world.root.patch(f"{ADD_ONS}boats/", adopt=True)
    assert reconciled(world, "boats")["status"]["phase"] == "Ready"
    assert kubectl.get("crd", "boats.example.org")["spec"]["names"]["shortNames"] == ["b"]


def test_a_chart_leaves_an_existing_crd_alone(world, shop, kubectl):  # noqa: F811
    definition = MANIFEST.partition("comes second")[2].replace("boats", "rafts").replace("Boat", "Raft")
    kubectl("apply", "-f", "-", stdin=definition)
    (folder := shop.station.folder / "mine" / "crds").mkdir()
    (folder / "rafts.yaml").write_text(definition.replace("plural: rafts", "plural: rafts, shortNames: [r]"))
    shop.add(shop.station.package("mine", "2.0.0", TEMPLATE))
    assert reconciled(world, "mine")["status"]["phase"] == "Ready"
    assert "shortNames" not in kubectl.get("crd", "rafts.example.org")["spec"]["names"]


@pytest.mark.parametrize(("encoding", "city"), [("utf-8-sig", "Zürich"), ("utf-16", "Zürich"), ("cp1252", None)])
def test_a_fetched_manifest_is_read_exactly_or_refused(world, shop, encoding, city):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: mine}\ndata: {by: Zürich}\n"
    (shop.station.folder / "a.yaml").write_bytes(text.encode(encoding))
    with Mirror(shop.station.folder) as served:
        world.root.create(ADD_ONS, "mine", targetNamespace=shop.namespace, manifestURL=f"{served.url}/a.yaml")
        installed = conditions(reconciled(world, "mine"))["Installed"]
    assert shop.by() == city
    assert bool(city) != (installed["message"].startswith("Line 4 of") and "is not UTF-8" in installed["message"])
