import pytest

from tests.support.aks import SUBSCRIPTION, Aks
from tests.support.world import errors

from .conftest import only

pytestmark = [pytest.mark.lab, only(Aks)]
SUBNET = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/net/providers/Microsoft.Network/virtualNetworks/v/subnets/s"


def test_every_field_reaches_the_cluster(hosted, cloud):
    network = {"networkPolicy": "calico", "podCidr": "10.244.0.0/16", "serviceCidr": "10.2.0.0/24"}
    main = {"name": "main", "count": 1, "vmSize": "Standard_B4ms", "osDiskSizeGb": 64, "nodeLabels": {"a": "b"}}
    batch = {"name": "batch", "minCount": 0, "maxCount": 5, "orchestratorVersion": "1.33"}
    hosted.create("1.34", dnsPrefix="shop", subnetId=SUBNET, nodePools=[main, batch], **network).settle()
    assert (cloud.groups, cloud.started, cloud.properties["dnsPrefix"]) == ({"shop": "westeurope"}, ["create"], "shop")
    overlay = {"networkPlugin": "azure", "networkPluginMode": "overlay", "dnsServiceIP": "10.2.0.10"}
    assert cloud.properties["networkProfile"] == network | overlay
    assert cloud.pools() == {"main": (1, "1.34.3", {"a": "b"}), "batch": (0, "1.33.5", {})}
    wanted = {"vmSize": "Standard_B4ms", "osDiskSizeGB": 64, "mode": "System", "vnetSubnetID": SUBNET}
    assert wanted.items() <= cloud.profiles["main"].items()
    assert {"mode": "User", "enableAutoScaling": True, "maxCount": 5}.items() <= cloud.profiles["batch"].items()

    refused = hosted.try_edit(
        nodePools=[main | {"vmSize": "Standard_B8ms", "orchestratorVersion": "1.33"}], podCidr=None
    )
    keys = ("nodePools.0.vmSize", "nodePools.0.orchestratorVersion", "podCidr")
    assert set(errors(refused)) == {f"spec.aksConfig.{key}" for key in keys}


def test_a_new_pool_is_added_before_the_old_one_is_removed_and_foreign_pools_stay(hosted, cloud):
    hosted.create(subnetId=SUBNET).settle()
    cloud.properties["agentPoolProfiles"].append(
        {**cloud.profiles["system"], "name": "byhand", "mode": "User", "tags": {}}
    )
    hosted.edit(nodePools=[{"name": "bigger", "vmSize": "Standard_D8ds_v5"}]).settle()
    assert (cloud.started, list(cloud.profiles)) == (["add bigger", "remove system"], ["byhand", "bigger"])
    assert cloud.profiles["bigger"]["vnetSubnetID"] == SUBNET


def test_autoscaling_and_labels_are_turned_on_and_off(hosted, cloud):
    hosted.create().settle()
    hosted.edit(nodePools=[{"name": "system", "minCount": 3, "maxCount": 4, "nodeLabels": {"a": "b"}}]).settle()
    assert cloud.pools()["system"] == (3, "1.33.5", {"a": "b"})
    hosted.edit(nodePools=[{"name": "system", "count": 1}]).settle()
    assert (cloud.pools()["system"], cloud.profiles["system"]["enableAutoScaling"]) == ((1, "1.33.5", {}), False)


def test_an_attached_cluster_keeps_a_pool_that_is_no_longer_listed(hosted, cloud):
    cloud.add_cluster("c")
    hosted.attach(nodePools=[{"name": "more"}]).settle().edit(nodePools=None).settle()
    assert list(cloud.profiles) == ["system", "more"]


def test_a_conflict_that_waiting_cannot_fix_shows_azures_message(hosted, cloud):
    hosted.create().settle()
    cloud.fail("PUT", 409, "OperationNotAllowed", "It results in exceeding approved Total Regional Cores quota.")
    assert hosted.patch(**cloud.resized(9)).run_until_done().reason == "QuotaExceeded"
    cloud.properties["powerState"]["code"] = "Stopped"
    assert "not in the Running power state" in hosted.retry().run_until_done().message


def test_a_subscription_that_is_not_found_does_not_count_as_a_deleted_cluster(hosted, cloud):
    hosted.create().settle()
    cloud.fail("GET", 404, "SubscriptionNotFound")
    assert "SubscriptionNotFound" in hosted.delete().run_until_done().message


def test_a_cluster_without_local_accounts_says_so_and_can_be_detached(hosted, cloud):
    cloud.add_cluster("c")
    cloud.properties["disableLocalAccounts"] = True
    assert "no local accounts" in hosted.attach().run_until_done().message
    assert hosted.delete().run_until_done() is None
