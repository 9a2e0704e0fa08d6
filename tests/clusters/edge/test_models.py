"""The admission rules of edge clusters and communities."""

from clusters.edge.models import Community
from tests.clusters.edge.meshes import add_edge_cluster, connector
from tests.support.world import errors


def test_overlapping_ranges_are_refused_within_a_tenant_naming_both(world):
    add_edge_cluster(world.admin, "harbour", 1)
    assert errors(world.admin.try_create("edgeclusters/", "inland", cidrs=["10.101.4.0/24"])) == {
        "spec.cidrs": "The range 10.101.4.0/24 of 'inland' overlaps the range 10.101.0.0/16 of 'harbour'. "
        "In a mesh, each range belongs to one cluster."
    }
    add_edge_cluster(world.admin, "inland", 2, nodeSubnets=["192.168.1.1"])
    wider = connector("inland", 2, subnets=["10.96.0.0/12"])
    assert (
        "'harbour'" in errors(world.admin.patch("edgeclusters/inland/", endpoints=[wider]))["spec.endpoints.0.subnets"]
    )
    assert add_edge_cluster(world.stranger, "inland", 1).cidrs == ["10.101.0.0/16"]


def test_a_short_join_token_is_refused(world):
    assert "20 to" in errors(world.admin.try_create("edgeclusters/", "a", token="short"))["spec.token"]


def test_a_join_token_is_unique_and_never_shown(world):
    token = "a-token-from-a-manifest"
    assert "token" not in world.admin.create("edgeclusters/", "a", token=token)["spec"]
    assert "Another" in errors(world.admin.try_create("edgeclusters/", "b", token=token))["spec.token"]
    assert world.admin.patch("edgeclusters/a/", cidrs=["10.1.0.0/16"]).json()["status"]["tokenExpiresAt"]
    issued = world.admin.api("POST", "edgeclusters/a/token/").json()["token"]
    shown = "".join(world.admin.pages.get(f"/edgeclusters/a/{tab}").text for tab in ("", "yaml/", "edit/", "events/"))
    audit = world.admin.api("GET", "audit/?kind=EdgeCluster").text
    assert "Issued a join token" in audit and all(each not in shown + audit for each in (token, issued))


def test_a_read_only_api_token_cannot_generate_a_join_token(world):
    world.admin.create("edgeclusters/", "a")
    assert world.admin.through_token(readOnly=True).api("POST", "edgeclusters/a/token/").status_code == 403


def test_revoking_an_unknown_serial_is_refused(world):
    world.admin.create("edgeclusters/", "a")
    assert "serial" in errors(world.admin.api("POST", "edgeclusters/a/revoke/", {"serial": "abc"}))


def test_a_community_keeps_unknown_names_and_warns_of_them(world):
    add_edge_cluster(world.admin, "harbour", 1)
    made = world.admin.create("communities/", "all", members=["Harbour.Connector ", "inland.conector", ""])
    assert made["spec"]["members"] == ["harbour.connector", "inland.conector"]
    assert (made["status"]["phase"], made["status"]["unknownMembers"]) == ("Waiting", ["inland.conector"])
    add_edge_cluster(world.admin, "inland", 2)
    [warning] = Community.objects.get().warnings
    assert warning.field == "spec.members.1" and "Did you mean 'inland.connector'?" in warning.message
    world.admin.patch("communities/all/", members=["harbour.connector", "inland.connector"])
    assert Community.objects.get().phase == "Active"
    world.admin.api("DELETE", "edgeclusters/inland/")
    assert (Community.objects.get().phase, Community.objects.get().unknown_members) == ("Waiting", ["inland.connector"])
    assert "not the name" in errors(world.admin.patch("communities/all/", members=["a;b"]))["spec.members"]
