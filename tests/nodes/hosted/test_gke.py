import pytest

from tests.support.gke import Gke
from tests.support.world import errors

from .conftest import ROUTE, only

pytestmark = [pytest.mark.lab, only(Gke)]


def test_every_field_reaches_the_cluster(hosted, cloud):
    pool = {"nodePoolId": "web", "machineType": "n2-standard-8", "diskSizeGb": 50, "labels": {"team/name": "shop"}}
    whole = {"clusterIpv4Cidr": "10.96.0.0/14", "description": "Für alle", "initialClusterVersion": "1.32.4"}
    hosted.create(nodes=1, enableAlphaFeature=True, **pool, **whole).settle()
    made, config = cloud.cluster, cloud.cluster.node_pools[0].config
    assert (made.cluster_ipv4_cidr, made.description, made.enable_kubernetes_alpha) == (
        "10.96.0.0/14",
        "Für alle",
        True,
    )
    assert (config.machine_type, config.disk_size_gb) == ("n2-standard-8", 50)
    assert (cloud.pools(), cloud.started) == ({"web": (1, "1.32.4-gke.100", {"team/name": "shop"})}, ["create"])

    assert "cannot be upgraded" in errors(hosted.root.patch(ROUTE, kubernetesVersion="1.33"))["spec.kubernetesVersion"]
    fixed = {"projectId": "other", "zone": "us-east1", "initialNodeCount": 5, "enableAlphaFeature": False}
    fixed |= {"clusterIpv4Cidr": "10.0.0.0/14", "description": "", "initialClusterVersion": "1.33"}
    assert set(errors(hosted.try_edit(**fixed))) == {f"spec.gkeConfig.{key}" for key in fixed}

    hosted.edit(machineType="e2-small", diskSizeGb=20, labels=None).settle()
    assert (config.machine_type, config.disk_size_gb, dict(config.labels)) == ("e2-small", 20, {})


def test_update_config_goes_master_then_nodes_then_count_on_the_named_pool(hosted, cloud):
    cloud.add_cluster("c", ("first", "second"))
    hosted.attach(nodePoolId="second", updateConfig={"masterVersion": "1.34.0", "nodeVersion": "1.34", "nodeCount": 2})
    hosted.settle()
    assert cloud.started == ["upgrade control plane", "upgrade second", "resize second"]
    assert [each[:2] for each in cloud.pools().values()] == [(1, "1.33.5-gke.100"), (2, "1.34.0-gke.100")]
    outcome = hosted.edit(nodePoolId="third").run_until_done()
    assert outcome.reason == "NoSuchPool" and "first, second" in outcome.message


def test_nodes_can_be_held_behind_but_neither_lead_nor_go_back(hosted, cloud):
    hosted.create(updateConfig={"masterVersion": "1.34", "nodeVersion": "1.33", "nodeCount": 0}).settle()
    assert (cloud.version, cloud.pools()["default-pool"][:2]) == ("1.34.3", (2, "1.33.5-gke.100"))
    for version, words in (("1.35", "cannot be newer"), ("1.32", "does not downgrade nodes")):
        assert (
            words
            in errors(hosted.try_edit(updateConfig={"nodeVersion": version}))["spec.gkeConfig.updateConfig.nodeVersion"]
        )


def test_an_upgrade_that_gke_made_itself_is_not_undone_and_blocks_no_edit(hosted, cloud):
    hosted.create("1.32.4", updateConfig={"nodeVersion": "1.32.4"}).settle()
    cloud.cluster.current_master_version = cloud.cluster.node_pools[0].version = "1.33.1-gke.100"
    hosted.settle().patch(description="Still editable").settle()
    assert cloud.started == []


def test_going_back_to_the_old_size_after_a_lost_answer_resizes(hosted, cloud):
    hosted.create(updateConfig={"nodeCount": 2}).settle()
    cloud.polls_per_operation = 1
    cloud.fail("POST", 503, "UNAVAILABLE", after_acting=True)
    hosted.patch(**cloud.resized(4)).run_until_done()
    hosted.patch(**cloud.resized(2)).settle()
    assert cloud.sizes == {"default-pool": 2}


def test_a_degraded_cluster_shows_gkes_message_and_is_not_deleted(hosted, cloud):
    hosted.create().settle()
    cloud.cluster.status, cloud.cluster.conditions = "ERROR", [{"message": "The KMS key is disabled."}]
    assert hosted.run_until_done().message == "GKE says: The KMS key is disabled."
    hosted.retry().run_until_done()
    assert cloud.started == ["create"]
