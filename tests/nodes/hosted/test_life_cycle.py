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

from .conftest import ROUTE, chiefly

pytestmark = pytest.mark.lab


def has_account(cloud, name):
    return cloud.kubernetes.get(f"/api/v1/namespaces/kube-system/serviceaccounts/{name}").is_success


def test_create_resize_upgrade_and_delete(c, cloud, tmp_path):
    cloud.patience = 1
    assert c.create("1.33").step().message == f"{cloud.title} is creating the cluster."
    assert c.root.get(ROUTE)["status"]["phase"] == "Provisioning"
    c.settle()
    assert c.condition("Provisioned")["reason"] == "Created"
    stored = Cluster.objects.get().connection
    assert stored.token not in cloud.tokens and not stored.key  # it outlives the cloud's own
    kubectl = Kubectl(tmp_path / "config", cloud.api_server.kubeconfig({"token": stored.token}))
    assert f"node/{cloud.pool}-1" in kubectl("get", "nodes", "-o", "name")

    c.patch(kubernetesVersion="1.34", **cloud.resized(3)).step()
    assert c.condition("Updating")["message"] == f"{cloud.title} is upgrading the control plane to 1.34."
    c.settle()
    assert cloud.started == ["upgrade control plane", f"upgrade {cloud.pool}", f"resize {cloud.pool}"]
    count, version, _ = cloud.pools()[cloud.pool]
    assert (cloud.version, count, version[:6], cloud.conflicts) == ("1.34.3", 3, "1.34.3", 0)
    assert c.condition("Updating")["status"] == "False"

    before = c.root.get(ROUTE)
    assert c.root.api("PUT", ROUTE, before).json()["metadata"] == before["metadata"]
    cloud.calls.clear()
    c.settle()
    assert [call.split()[0] for call in cloud.calls] == ["GET"]
    assert c.delete().work() is None
    assert cloud.cluster is None


def test_a_lost_answer_makes_no_second_cluster(c, cloud):
    cloud.fail({"GKE": "POST", "AKS": "PUT"}[cloud.title], 503, "UNAVAILABLE", "Try later", after_acting=True)
    cloud.patience, cloud.groups = 1, {"shop": "westeurope"}
    assert c.create().work().reason == "ProviderBusy"
    c.settle()
    assert (cloud.started, cloud.conflicts) == (["create"], 0)


def test_an_operation_of_the_clouds_own_is_waited_for(c, cloud):
    c.create().settle().patch(**cloud.resized(1))
    cloud.paused = True
    cloud.begin("maintenance")
    outcome = c.step()
    assert (outcome.status, cloud.conflicts) == (None, 1)
    assert "busy with the cluster" in outcome.message
    cloud.paused = False
    c.settle()
    assert cloud.started == ["maintenance", f"resize {cloud.pool}"]


@chiefly(Gke)
def test_an_edit_and_a_deletion_wait_for_the_running_operation(c, cloud):
    c.create().step()
    cloud.paused = True
    assert c.patch(**cloud.resized(4)).step().status is None
    assert c.delete().step().status is None
    cloud.paused = False
    assert c.work() is None
    assert (cloud.started, cloud.conflicts, cloud.cluster) == (["delete"], 0, None)


@chiefly(Aks)
def test_an_operation_that_the_cloud_has_forgotten_is_judged_by_the_cluster(c, cloud):
    c.create().step()
    cloud.finish()
    cloud.operations.clear()
    c.settle()
    assert cloud.started == ["create"]


@chiefly(Gke)
def test_a_failed_creation_shows_why_and_retry_starts_again(c, cloud):
    cloud.break_next = "No <b>room</b> in the zone"
    outcome = c.create().work()
    assert (outcome.reason, c.root.get(ROUTE)["status"]["phase"]) == ("OperationFailed", "Failed")
    assert "No <b>room</b> in the zone" in c.condition("Provisioned")["message"]
    page = c.root.pages.get("/clusters/c/").text
    assert "No &lt;b&gt;room" in page and "<b>room" not in page
    c.step()
    assert cloud.started == ["create"]
    c.retry().settle()
    assert cloud.started == ["create", "delete", "create"]


@chiefly(Aks)
def test_a_failed_change_halts_and_retry_finishes_it_without_deleting(c, cloud):
    c.create("1.33").settle()
    for change, title in (({"kubernetesVersion": "1.34"}, "upgrade control plane"), (cloud.resized(1), "resize")):
        cloud.break_next = "A budget blocks the drain"
        assert "A budget blocks the drain" in c.patch(**change).work().message
        assert c.condition("Updating")["reason"] == "OperationFailed"
        c.retry().settle()
        assert [each.startswith(title) for each in cloud.started[:2]] == [True, True]
        assert "delete" not in cloud.started
    assert (cloud.version, cloud.pools()[cloud.pool][0]) == ("1.34.3", 1)


@chiefly(Gke)
def test_a_failed_deletion_keeps_the_record(c, cloud):
    c.create().settle()
    cloud.break_next = "A lock protects the network"
    assert "A lock protects the network" in c.delete().work().message
    assert cloud.cluster
    assert c.retry().work() is None
    assert cloud.cluster is None


@chiefly(Aks)
def test_a_refused_creation_can_be_corrected_or_dropped(c, cloud):
    outcome = c.create("1.20").work()
    assert outcome.reason == "ProviderRefused" and "1.20" in outcome.message
    c.patch(kubernetesVersion="1.34", **{cloud.key: {"clusterName": "other"}}).settle()
    assert any(call.endswith("lusters/other") for call in cloud.calls)


@chiefly(Gke)
def test_versions_move_forward_one_minor_at_a_time(c, cloud):
    c.create("1.32.9").settle()
    assert "Go to 1.33 first" in errors(c.root.patch(ROUTE, kubernetesVersion="1.34"))["spec.kubernetesVersion"]
    assert "cannot go back" in errors(c.root.patch(ROUTE, kubernetesVersion="1.32.4"))["spec.kubernetesVersion"]
    assert "cannot be changed" in errors(c.try_edit(clusterName="other"))[f"spec.{cloud.key}.clusterName"]


@chiefly(Aks)
def test_a_namesake_is_left_alone(c, cloud):
    cloud.add_cluster("c")
    assert c.create().work().reason == "NameTaken"
    assert c.delete().work() is None
    assert cloud.cluster and not cloud.started


@chiefly(Gke)
def test_a_cluster_that_lost_its_tag_is_not_deleted_or_silently_left(c, cloud):
    c.create().settle()
    cloud.remove_tags()
    assert c.delete().work().reason == "NotOurs"
    assert cloud.started == ["create"]


@chiefly(Gke)
def test_a_cluster_that_was_deleted_elsewhere_is_not_made_again(c, cloud):
    c.create().settle()
    cloud.cluster = None
    assert c.work().reason == "Gone"
    assert c.delete().work() is None
    assert cloud.started == ["create"]


def test_attach_changes_only_what_is_set_and_detach_leaves_it_running(c, cloud):
    assert c.attach(clusterName="theirs").work().reason == "NotFound"
    cloud.add_cluster("theirs", (cloud.pool, "extra"))
    c.retry().settle()
    name = account_name(Cluster.objects.get())
    assert (cloud.started, c.condition("Provisioned")["reason"]) == ([], "Attached")
    assert has_account(cloud, name)
    assert "stays attached" in str(errors(c.root.patch(ROUTE, **cloud.spec(attach=False))))

    c.patch(**cloud.resized(2)).settle()
    assert {pool: (count, labels) for pool, (count, _, labels) in cloud.pools().items()} == {
        cloud.pool: (2, {"by": "hand"}),
        "extra": (1, {"by": "hand"}),
    }
    assert c.delete().work() is None
    assert cloud.started == [f"resize {cloud.pool}"] and not has_account(cloud, name)


@chiefly(Aks)
def test_a_created_cluster_is_kept_by_attaching_it_first(c, cloud):
    obj = c.create().settle().root.get(ROUTE)
    obj["spec"][cloud.key] = {**cloud.place, "attach": True}
    assert c.root.api("PUT", ROUTE, obj).status_code == 200
    assert c.settle().delete().work() is None
    assert cloud.started == ["create"]


@chiefly(Gke)
def test_a_token_that_was_removed_from_the_cluster_is_replaced(c, cloud):
    c.create().settle()
    before = Cluster.objects.get()
    cloud.kubernetes.delete(f"/api/v1/namespaces/kube-system/secrets/{account_name(before)}").raise_for_status()
    status.write(before, Condition("Ready", False, "Unauthorized"))
    c.settle()
    assert cloud.kubernetes.get(f"/api/v1/namespaces/kube-system/secrets/{account_name(before)}").is_success
    signed = {"Authorization": f"Bearer {Cluster.objects.get().connection.token}"}
    assert cloud.kubernetes.get("/api/v1/nodes", headers=signed).is_success


@chiefly(Aks)
def test_an_address_from_the_cloud_is_checked_for_one_who_is_no_superuser(c, cloud, world):
    world.admin.create("clusters/", "c", **cloud.spec())
    assert c.work().reason == "AddressRefused"
    assert c.condition("Provisioned")["reason"] == "AddressRefused"
    assert not has_account(cloud, account_name(Cluster.objects.get()))
