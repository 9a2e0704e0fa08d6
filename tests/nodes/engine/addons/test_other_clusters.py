"""Add-ons in clusters that Moorage did not build, with real helm on a real API server."""

import pytest

from clusters.kube import kubeconfig
from clusters.models import Cluster
from console.core.resource import status
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from nodes.models import AddOn
from tests.support.imported_cluster import ImportedCluster
from tests.support.waiting import free_port
from tests.support.world import conditions, errors, kubeconfig_text, reconcile_due

from .test_reconciler import ADD_ONS, NOTE, reconciled

pytestmark = [pytest.mark.lab, pytest.mark.django_db(transaction=True)]


def import_cluster(world, api_server):
    world.root.create("clusters/", "c", importedConfig={"kubeconfig": api_server.kubeconfig()})
    reconcile_due(Cluster)


@pytest.fixture
def notes(api_server, request):
    """Lists the test's own namespace."""

    def names():
        found = api_server.kubectl.get("-n", names.namespace, "configmaps")["items"]
        return [each["metadata"]["name"] for each in found]

    names.namespace = f"n{abs(hash(request.node.name))}"
    return names


def add_note(world, notes, **spec):
    world.root.create(ADD_ONS, "note", manifest=NOTE, targetNamespace=notes.namespace, **spec)
    return reconciled(world, "note")


def test_an_imported_cluster_gets_an_add_on_and_loses_it_when_that_is_deleted(world, api_server, notes):
    import_cluster(world, api_server)
    assert "/clusters/c/addons/" in world.root.pages.get("/clusters/c/workloads/").text
    assert (add_note(world, notes)["status"]["phase"], notes()) == ("Ready", ["note"])
    world.root.api("DELETE", f"{ADD_ONS}note/")
    reconcile_due(AddOn)
    assert (AddOn.objects.count(), notes()) == (0, [])


def test_a_cluster_api_cluster_gets_its_add_on_once_it_is_provisioned(world, api_server, notes):
    cluster = ImportedCluster(world, "c").cluster
    status.write(cluster, Condition("Provisioned", None), stored_connection="")
    Cluster.objects.update(provider_name=Cluster.CLUSTER_API)
    assert (add_note(world, notes)["status"]["phase"], notes()) == ("Pending", [])
    connection = kubeconfig.read(api_server.kubeconfig())[1].model_copy(update={"trusted": True})
    status.write(Cluster.objects.get(), Condition("Provisioned", True), **connection.columns())
    assert (reconciled(world, "note")["status"]["phase"], notes()) == ("Ready", ["note"])


def test_detaching_leaves_the_release_which_a_later_record_must_adopt(world, api_server, notes):
    import_cluster(world, api_server)
    add_note(world, notes)
    world.root.api("DELETE", "clusters/c/")
    reconcile_due()
    assert (Cluster.objects.count(), AddOn.objects.count(), notes()) == (0, 0, ["note"])

    import_cluster(world, api_server)
    assert conditions(add_note(world, notes))["Reconciled"]["reason"] == "NotOurs"
    world.root.api("DELETE", f"{ADD_ONS}note/")
    reconcile_due(AddOn)
    assert (AddOn.objects.count(), notes()) == (0, ["note"])
    assert add_note(world, notes, adopt=True)["status"]["phase"] == "Ready"


def test_an_object_that_was_there_before_is_not_taken(world, api_server, notes):
    import_cluster(world, api_server)
    api_server.kubectl("create", "namespace", notes.namespace)
    api_server.kubectl("create", "-n", notes.namespace, "configmap", "note", "--from-literal=text=theirs")
    assert add_note(world, notes)["status"]["phase"] == "Failed"
    world.root.api("DELETE", f"{ADD_ONS}note/")
    reconcile_due(AddOn)
    assert not AddOn.objects.exists()
    assert api_server.kubectl.get("-n", notes.namespace, "configmap", "note")["data"] == {"text": "theirs"}


def test_a_release_that_somebody_removed_is_not_ready_until_it_is_installed_again(world, api_server, notes):
    import_cluster(world, api_server)
    add_note(world, notes)
    api_server.kubectl("delete", "-n", notes.namespace, "secrets,configmaps", "--all")
    wake_all(AddOn.objects.all())
    assert conditions(reconciled(world, "note"))["Ready"]["reason"] == "ReleaseMissing"
    world.root.api("POST", f"{ADD_ONS}note/retry/")
    assert (reconciled(world, "note")["status"]["phase"], notes()) == ("Ready", ["note"])


def test_a_preset_is_installed_from_another_source(world, api_server, notes):
    import_cluster(world, api_server)
    assert (add_note(world, notes, preset="local-storage")["status"]["phase"], notes()) == ("Ready", ["note"])


def test_an_add_on_waits_for_a_cluster_that_is_down_and_does_not_hold_up_its_detach(world):
    config = {"kubeconfig": kubeconfig_text(f"https://127.0.0.1:{free_port()}")}
    world.root.create("clusters/", "c", importedConfig=config)
    reconcile_due(Cluster)
    world.root.create(ADD_ONS, "note", manifest=NOTE)
    assert "Cannot reach" in conditions(reconciled(world, "note"))["Reconciled"]["message"]
    world.root.api("DELETE", "clusters/c/")
    reconcile_due()
    assert not (Cluster.objects.exists() or AddOn.objects.exists())


def test_a_network_is_refused(world):
    ImportedCluster(world, "c")
    assert "that it builds" in errors(world.admin.try_create(ADD_ONS, "", preset="calico"))["spec.preset"]


def test_a_second_record_of_a_cluster_takes_no_add_ons(world):
    cluster = ImportedCluster(world, "c").cluster
    world.admin.create(ADD_ONS, "note", manifest=NOTE)
    status.write(cluster, duplicate_of="first")
    assert "second record of first" in conditions(reconciled(world, "note"))["Reconciled"]["message"]
    assert "second record of first" in str(errors(world.admin.try_create(ADD_ONS, "other", manifest=NOTE)))
