"""Site documents and FabEdge's manifests."""

import pytest

from console.core.formats import yaml
from nodes.inventory.models import Group, Host
from tests.console.site.apply.helpers import assert_problems, by_api, manifest, sample

NAMES = ("rack-1", "r1-02", "r1-01", "shops", "north")


def site(kind, name, **fields):
    return "---\n" + yaml.dump({"apiVersion": "moorage.io/site-v1", "kind": kind, "name": name, **fields})


def test_a_site_applies_in_any_order_and_once(world, way, key):
    outcome = way(world.admin, sample("site.yaml"), **key)
    assert (outcome.actions, outcome.warnings) == (dict.fromkeys(NAMES, "create"), [])
    assert {
        "location": "north",
        "hostClusterName": "rack-1",
        "fqdn": "r1-01.invalid",
        "port": 45000,
        "authorizerPort": 45001,
        "sshCredential": "ops",
        "tags": {"vmSize": "Standard_A4_v2", "release": "1.30"},
    }.items() <= world.admin.get("hosts/r1-01/")["spec"].items()
    assert world.admin.get("hostclusters/rack-1/")["status"]["nodes"] == ["r1-01", "r1-02"]
    assert way(world.admin, sample("site.yaml")).actions == dict.fromkeys(NAMES, "unchanged")


@pytest.mark.slow
def test_an_export_of_a_site_and_a_mesh_applies_to_another_tenant(world):
    assert by_api(world.admin, sample("site.yaml") + "---\n" + sample("edge.yaml")).actions
    world.admin.create("clusters/", "c", rkeConfig={}, groupName="shops")
    documents = world.admin.api("GET", "tenants/default/export/").text.split("---\n")
    text = "---\n".join(each for each in documents if "kind: User" not in each and "kind: Tenant" not in each)
    assert set(by_api(world.admin, text).actions.values()) == {"unchanged"}
    made = by_api(world.stranger, text.replace("tenantID: default", "tenantID: other")).actions
    assert made == dict.fromkeys((*NAMES, "c", "harbour", "coast"), "create")
    for route in ("hosts/r1-01/", "groups/shops/", "clusters/c/"):
        assert world.stranger.get(route)["spec"] == world.admin.get(route)["spec"] | {"tenantID": "other"}


def test_only_a_file_that_names_a_groups_manager_changes_it(world):
    by_api(world.admin, sample("site.yaml"))
    for by_hand in (site("Group", "shops", tags={"a": "b"}), manifest("Group", "shops", managedBy="me")):
        assert "is managed by 'terraform'" in by_api(world.admin, by_hand).errors[0][1]
    assert by_api(world.admin, site("Group", "shops", managedBy="terraform", tags={"a": "b"})).actions
    assert by_api(world.admin, manifest("Group", "shops", managedBy="terraform", description="Ours")).actions
    assert (Group.objects.get().tags, Group.objects.get().description) == ({"a": "b"}, "Ours")


def test_a_version_guards_against_a_change_made_meanwhile(world):
    by_api(world.admin, site("Location", "north", version="1718000000000000000"))
    assert by_api(world.admin, site("Location", "north", version="1", tags={"a": "b"})).actions == {"north": "update"}
    stale = by_api(world.admin, site("Location", "north", version="1", tags={"a": "c"}))
    assert_problems(stale.errors, (4, "has changed since you read it"))
    assert world.admin.get("locations/north/")["status"]["version"] == "2"


def test_a_name_and_its_references_are_normalized_alike(world):
    text = site("Location", "Moc Location") + site("Node", "HV01.Corp.invalid", location="Moc Location")
    outcome = by_api(world.admin, text + "properties: {fqdn: HV01.Corp.invalid}\n" + site("ControlPlane", "agent"))
    assert outcome.actions == {"moc-location": "create", "hv01.corp.invalid": "create"}
    assert_problems(
        outcome.warnings, (4, "'moc-location' here"), (9, "'moc-location' here"), (13, "ControlPlane is left out")
    )


def test_every_fault_is_named_with_its_line(world):
    text = site("Location", "north") + site("Node", "a", location="north", fqdn="a.invalid")
    text += site("Node", "b", location="nroth", properties={"fqdn": "b.invalid", "authorizer_port": 1})
    text += site("Node", "c", location="north") + site("Clusters", "d")
    text += site(
        "Cluster", "e", location="north", nodes=[{"name": "f", "properties": {"fqdn": "f.invalid", "port": "x"}}]
    )
    assert_problems(
        by_api(world.admin, text).errors,
        (10, "Put it under properties"),
        (15, "no location named 'nroth'"),
        (18, "Did you mean 'authorizerPort'"),
        (20, "required"),
        (26, "Did you mean 'Cluster'"),
        (37, "whole number"),
    )
    assert not Host.objects.exists()


def test_fabedges_cluster_is_an_edge_cluster_and_comes_before_its_community(world, way):
    outcome = way(world.admin, sample("edge.yaml"))
    assert (outcome.actions, outcome.warnings) == ({"coast": "create", "harbour": "create"}, [])
    [endpoint] = world.admin.get("edgeclusters/harbour/")["spec"]["endpoints"]
    assert (endpoint["name"], endpoint["port"], endpoint["nodeSubnets"]) == ("harbour.connector", 4500, ["192.0.2.10"])
    assert set(way(world.admin, sample("edge.yaml")).actions.values()) == {"unchanged"}


def test_an_etcd_cluster_keeps_its_location_and_tags_as_labels(world):
    world.admin.create("clusters/", "shop", rkeConfig={})
    text = site("EtcdCluster", "shop", location="north", tags={"tier": "gold", "note": "by the door"})
    assert by_api(world.admin, text).errors == []
    metadata = world.admin.get("etcdclusters/shop/")["metadata"]
    assert metadata["labels"] == {"moorage.io/location": "north", "tier": "gold"}
    assert metadata["annotations"] == {"note": "by the door"}
    assert by_api(world.admin, text).actions == {"shop": "unchanged"}


def test_a_later_file_cannot_overwrite_a_host_whose_name_only_normalizes_alike(world):
    def host(name):
        return site("Node", name, location="north", properties={"fqdn": "a.invalid"})

    assert by_api(world.admin, site("Location", "north") + host("Köln-1")).actions["koln-1"] == "create"
    assert by_api(world.admin, host("Köln-1")).actions == {"koln-1": "unchanged"}
    assert_problems(by_api(world.admin, host("Køln-1")).errors, (4, "would both be named 'koln-1'"))
