"""What both clouds must do alike, through the real SDKs."""

import pytest

from clusters.models import Cluster
from console.core.resource import status
from console.core.values.conditions import Condition
from nodes.hosted.access import account_name
from tests.support.aks import Aks
from tests.support.gke import Gke
from tests.support.kubectl import Kubectl
from tests.support.world import errors

from .conftest import ROUTE, default_cloud

pytestmark = pytest.mark.lab


def has_account(cloud, name):
    return cloud.kubernetes.get(f"/api/v1/namespaces/kube-system/serviceaccounts/{name}").is_success


def test_create_resize_upgrade_and_delete(hosted, cloud, tmp_path):
    cloud.polls_per_operation = 1
    assert hosted.create("1.33").run_once().message == f"{cloud.title} is creating the cluster."
    assert hosted.root.get(ROUTE)["status"]["phase"] == "Provisioning"
    hosted.settle()
    assert hosted.condition("Provisioned")["reason"] == "Created"
    stored = Cluster.objects.get().connection
    assert stored.token not in cloud.tokens and not stored.key  # it outlives the cloud's own
    kubectl = Kubectl(tmp_path / "config", cloud.api_server.kubeconfig({"token": stored.token}))
    assert f"node/{cloud.pool}-1" in kubectl("get", "nodes", "-o", "name")

    hosted.patch(kubernetesVersion="1.34", **cloud.resized(3)).run_once()
    assert hosted.condition("Updating")["message"] == f"{cloud.title} is upgrading the control plane to 1.34."
    hosted.settle()
    assert cloud.started == ["upgrade control plane", f"upgrade {cloud.pool}", f"resize {cloud.pool}"]
    count, version, _ = cloud.pools()[cloud.pool]
    assert (cloud.version, count, version[:6], cloud.conflicts) == ("1.34.3", 3, "1.34.3", 0)
    assert hosted.condition("Updating")["status"] == "False"

    before = hosted.root.get(ROUTE)
    assert hosted.root.api("PUT", ROUTE, before).json()["metadata"] == before["metadata"]
    cloud.calls.clear()
    hosted.settle()
    assert [call.split()[0] for call in cloud.calls] == ["GET"]
    assert hosted.delete().run_until_done() is None
    assert cloud.cluster is None


def test_a_lost_response_creates_no_second_cluster(hosted, cloud):
    cloud.fail({"GKE": "POST", "AKS": "PUT"}[cloud.title], 503, "UNAVAILABLE", "Try later", after_acting=True)
    cloud.polls_per_operation, cloud.groups = 1, {"shop": "westeurope"}
    assert hosted.create().run_until_done().reason == "ProviderBusy"
    hosted.settle()
    assert (cloud.started, cloud.conflicts) == (["create"], 0)


def test_an_operation_of_the_clouds_own_is_waited_for(hosted, cloud):
    hosted.create().settle().patch(**cloud.resized(1))
    cloud.paused = True
    cloud.begin("maintenance")
    outcome = hosted.run_once()
    assert (outcome.status, cloud.conflicts) == (None, 1)
    assert "busy with the cluster" in outcome.message
    cloud.paused = False
    hosted.settle()
    assert cloud.started == ["maintenance", f"resize {cloud.pool}"]


@default_cloud(Gke)
def test_an_edit_and_a_deletion_wait_for_the_running_operation(hosted, cloud):
    hosted.create().run_once()
    cloud.paused = True
    assert hosted.patch(**cloud.resized(4)).run_once().status is None
    assert hosted.delete().run_once().status is None
    cloud.paused = False
    assert hosted.run_until_done() is None
    assert (cloud.started, cloud.conflicts, cloud.cluster) == (["delete"], 0, None)


@default_cloud(Aks)
def test_an_expired_operation_falls_back_on_the_clusters_state(hosted, cloud):
    hosted.create().run_once()
    cloud.finish()
    cloud.operations.clear()
    hosted.settle()
    assert cloud.started == ["create"]


@default_cloud(Gke)
def test_a_failed_creation_shows_why_and_retry_starts_again(hosted, cloud):
    cloud.break_next = "No <b>room</b> in the zone"
    outcome = hosted.create().run_until_done()
    assert (outcome.reason, hosted.root.get(ROUTE)["status"]["phase"]) == ("OperationFailed", "Failed")
    assert "No <b>room</b> in the zone" in hosted.condition("Provisioned")["message"]
    page = hosted.root.pages.get("/clusters/c/").text
    assert "No &lt;b&gt;room" in page and "<b>room" not in page
    hosted.run_once()
    assert cloud.started == ["create"]
    hosted.retry().settle()
    assert cloud.started == ["create", "delete", "create"]


@default_cloud(Aks)
def test_a_failed_change_halts_and_retry_finishes_it_without_deleting(hosted, cloud):
    hosted.create("1.33").settle()
    for change, title in (({"kubernetesVersion": "1.34"}, "upgrade control plane"), (cloud.resized(1), "resize")):
        cloud.break_next = "A budget blocks the drain"
        assert "A budget blocks the drain" in hosted.patch(**change).run_until_done().message
        assert hosted.condition("Updating")["reason"] == "OperationFailed"
        hosted.retry().settle()
        assert [each.startswith(title) for each in cloud.started[:2]] == [True, True]
        assert "delete" not in cloud.started
    assert (cloud.version, cloud.pools()[cloud.pool][0]) == ("1.34.3", 1)


@default_cloud(Gke)
def test_a_failed_deletion_keeps_the_record(hosted, cloud):
    hosted.create().settle()
    cloud.break_next = "A lock protects the network"
    assert "A lock protects the network" in hosted.delete().run_until_done().message
    assert cloud.cluster
    assert hosted.retry().run_until_done() is None
    assert cloud.cluster is None


@default_cloud(Aks)
def test_a_refused_creation_can_be_corrected_or_dropped(hosted, cloud):
    outcome = hosted.create("1.20").run_until_done()
    assert outcome.reason == "ProviderRefused" and "1.20" in outcome.message
    hosted.patch(kubernetesVersion="1.34", **{cloud.key: {"clusterName": "other"}}).settle()
    assert any(call.endswith("lusters/other") for call in cloud.calls)


@default_cloud(Gke)
def test_versions_move_forward_one_minor_at_a_time(hosted, cloud):
    hosted.create("1.32.9").settle()
    assert "Go to 1.33 first" in errors(hosted.root.patch(ROUTE, kubernetesVersion="1.34"))["spec.kubernetesVersion"]
    assert "cannot go back" in errors(hosted.root.patch(ROUTE, kubernetesVersion="1.32.4"))["spec.kubernetesVersion"]
    assert "cannot be changed" in errors(hosted.try_edit(clusterName="other"))[f"spec.{cloud.key}.clusterName"]


@default_cloud(Aks)
def test_another_cluster_of_the_same_name_is_left_alone(hosted, cloud):
    cloud.add_cluster("c")
    assert hosted.create().run_until_done().reason == "NameTaken"
    assert hosted.delete().run_until_done() is None
    assert cloud.cluster and not cloud.started


@default_cloud(Gke)
def test_a_cluster_that_lost_its_tag_is_not_deleted_or_silently_left(hosted, cloud):
    hosted.create().settle()
    cloud.remove_tags()
    assert hosted.delete().run_until_done().reason == "NotOurs"
    assert cloud.started == ["create"]


@default_cloud(Gke)
def test_a_cluster_that_was_deleted_elsewhere_is_not_recreated(hosted, cloud):
    hosted.create().settle()
    cloud.cluster = None
    assert hosted.run_until_done().reason == "Gone"
    assert hosted.delete().run_until_done() is None
    assert cloud.started == ["create"]


def test_attach_changes_only_what_is_set_and_detach_leaves_it_running(hosted, cloud):
    assert hosted.attach(clusterName="theirs").run_until_done().reason == "NotFound"
    cloud.add_cluster("theirs", (cloud.pool, "extra"))
    hosted.retry().settle()
    name = account_name(Cluster.objects.get())
    assert (cloud.started, hosted.condition("Provisioned")["reason"]) == ([], "Attached")
    assert has_account(cloud, name)
    assert "stays attached" in str(errors(hosted.root.patch(ROUTE, **cloud.spec(attach=False))))

    hosted.patch(**cloud.resized(2)).settle()
    assert {pool: (count, labels) for pool, (count, _, labels) in cloud.pools().items()} == {
        cloud.pool: (2, {"by": "hand"}),
        "extra": (1, {"by": "hand"}),
    }
    assert hosted.delete().run_until_done() is None
    assert cloud.started == [f"resize {cloud.pool}"] and not has_account(cloud, name)


@default_cloud(Aks)
def test_a_created_cluster_is_kept_by_attaching_it_first(hosted, cloud):
    obj = hosted.create().settle().root.get(ROUTE)
    obj["spec"][cloud.key] = {**cloud.place, "attach": True}
    assert hosted.root.api("PUT", ROUTE, obj).status_code == 200
    assert hosted.settle().delete().run_until_done() is None
    assert cloud.started == ["create"]


@default_cloud(Gke)
def test_a_token_that_was_removed_from_the_cluster_is_replaced(hosted, cloud):
    hosted.create().settle()
    before = Cluster.objects.get()
    cloud.kubernetes.delete(f"/api/v1/namespaces/kube-system/secrets/{account_name(before)}").raise_for_status()
    status.write(before, Condition("Ready", False, "Unauthorized"))
    hosted.settle()
    assert cloud.kubernetes.get(f"/api/v1/namespaces/kube-system/secrets/{account_name(before)}").is_success
    signed = {"Authorization": f"Bearer {Cluster.objects.get().connection.token}"}
    assert cloud.kubernetes.get("/api/v1/nodes", headers=signed).is_success


@default_cloud(Aks)
def test_an_address_from_the_cloud_is_checked_for_one_who_is_no_superuser(hosted, cloud, world):
    world.admin.create("clusters/", "c", **cloud.spec())
    assert hosted.run_until_done().reason == "AddressRefused"
    assert hosted.condition("Provisioned")["reason"] == "AddressRefused"
    assert not has_account(cloud, account_name(Cluster.objects.get()))
