import pytest

from nodes.models import AddOn
from tests.nodes.engine.addons.test_reconciler import ADD_ONS, NOTE, reconciled
from tests.support.gke import Gke
from tests.support.world import reconcile_due

from .conftest import default_cloud

pytestmark = [pytest.mark.lab, pytest.mark.django_db(transaction=True), default_cloud(Gke)]


def test_an_add_on_waits_for_its_cluster_and_is_then_installed_and_uninstalled(world, hosted, kubernetes):
    hosted.create()
    world.root.create(ADD_ONS, "note", manifest=NOTE)
    assert reconciled(world, "note")["status"]["phase"] == "Pending"
    hosted.settle()
    assert reconciled(world, "note")["status"]["phase"] == "Ready"
    assert kubernetes.kubectl.get("configmap", "note")["data"]
    world.root.api("DELETE", f"{ADD_ONS}note/")
    reconcile_due(AddOn)
    assert "NotFound" in kubernetes.kubectl.refusal("get", "configmap", "note")
