"""What edge clusters and communities take, from the API and from forms."""

from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusters.edge import endpoints, overlaps, values
from clusters.edge.models import Community, EdgeCluster
from console.core.values.problems import Invalid
from tests.support.forms import submit
from tests.support.world import errors

from .meshes import connector, settled, stated


def parsed(**changes):
    return endpoints.parse([connector("far", 1, **changes)], "far", "endpoints")


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("subnets", "0.0.0.0/0", "default route"),
        ("subnets", "128.0.0.0/1", "default route"),
        ("subnets", "2000::/3", "default route"),
        ("subnets", "127.0.0.0/24", "loopback"),
        ("subnets", "169.0.0.0/8", "link-local"),
        ("subnets", "fe80::/64", "link-local"),
        ("subnets", "10.1.2.3/16", "Did you mean 10.1.0.0/16"),
        ("subnets", "10.1.2.3", "Enter a range"),
        ("subnets", "10.1.0.0/16;true", "is not a range"),
        ("subnets", [1], "list of text"),
        ("subnets", ["10.1.0.0/16"] * 5001, "at most 5,000"),
        ("nodeSubnets", "fd00::1%$(true)", "is not an address"),
        ("nodeSubnets", "224.0.0.1", "multicast"),
        *(("publicAddresses", each, "loopback") for each in ("127.0.0.1", "localhost", "[::1]", "::ffff:7f00:1")),
        *(("publicAddresses", each, "is not an address") for each in ("127.1", "0x7f000001", "%any", "a.example:500")),
        *(("publicAddresses", each, "is not an address") for each in ("192.0.2.0/24", "192.0.2.1-192.0.2.9", "-x")),
        ("name", "far2.connector", "far.NODE"),
        ("name", "far.a\n}", "far.NODE"),
        ("name", "fabedge-client", "own certificate"),
        ("id", "%any", "subject"),
        ("id", 'C=CN, O=a"b, CN=far.connector', "subject"),
        ("id", "C=CN, O=*, CN=far.connector", "subject"),
        ("type", "Hub", "Connector or EdgeNode"),
        ("port", 65536, "65535"),
        ("subnet", "10.1.0.0/16", "Did you mean 'subnets'"),
    ],
)
def test_a_loose_value_is_refused_with_its_cause(key, value, words):
    with pytest.raises(Invalid, match=words) as refusal:
        parsed(**{key: value})
    assert [each.field for each in refusal.value.problems] == [f"endpoints.0.{key}"]


def test_an_endpoint_as_people_type_it_equals_a_clean_one():
    typed = {
        "Name": " Connector ",
        "type": "connector",
        "port": "500",
        "publicaddresses": " 192.0.2.1 ,192.0.2.1",
        "subnets": ["10.101.0.0/16 ", ""],
        "nodeSubnets": ["192.168.1.1/32"],
    }
    assert endpoints.parse([typed], "far", "endpoints") == parsed() == [connector("far", 1)]
    assert values.as_range("FD96:EE88:0:1::0/116") == "fd96:ee88:0:1::/116"
    with pytest.raises(Invalid, match="twice"):
        endpoints.parse([typed, connector("far", 1)], "far", "endpoints")


networks = st.builds(
    lambda number, bits: ip_network((0x0A000000 + number, bits), strict=False), st.integers(0, 63), st.integers(26, 32)
)


def claims_of(*owners):
    uses = st.sampled_from(["pods", "nodes", "needed"])
    return st.lists(st.builds(overlaps.Claim, networks, uses, st.sampled_from(owners), st.just("")), max_size=6)


@given(claims_of("own"), claims_of("a", "b", "c"))
def test_one_pass_finds_what_comparing_every_pair_finds(own, others):
    expected = {
        theirs.owner
        for ours in own
        for theirs in others
        if ours.network.overlaps(theirs.network) and (ours.use != theirs.use or ours.use == "pods")
    }
    assert {each.other.owner for each in overlaps.between(own, others)} == expected


def test_overlapping_ranges_are_refused_within_a_tenant_naming_both(world):
    stated(world.admin, "harbour", 1)
    assert errors(world.admin.try_create("edgeclusters/", "inland", cidrs=["10.101.4.0/24"])) == {
        "spec.cidrs": "The range 10.101.4.0/24 of 'inland' overlaps the range 10.101.0.0/16 of 'harbour'. "
        "In a mesh, each range belongs to one cluster."
    }
    stated(world.admin, "inland", 2, nodeSubnets=["192.168.1.1"])
    wider = connector("inland", 2, subnets=["10.96.0.0/12"])
    assert (
        "'harbour'" in errors(world.admin.patch("edgeclusters/inland/", endpoints=[wider]))["spec.endpoints.0.subnets"]
    )
    assert stated(world.stranger, "inland", 1).cidrs == ["10.101.0.0/16"]


def test_a_token_is_write_only_long_enough_and_one_clusters(world):
    token = "a-token-from-a-manifest"
    assert "20 to" in errors(world.admin.try_create("edgeclusters/", "a", token="short"))["spec.token"]
    assert "token" not in world.admin.create("edgeclusters/", "a", token=token)["spec"]
    assert "Another" in errors(world.admin.try_create("edgeclusters/", "b", token=token))["spec.token"]
    assert world.admin.patch("edgeclusters/a/", cidrs=["10.1.0.0/16"]).json()["status"]["tokenExpiresAt"]
    issued = world.admin.api("POST", "edgeclusters/a/token/").json()["token"]
    shown = "".join(world.admin.pages.get(f"/edgeclusters/a/{tab}").text for tab in ("", "yaml/", "edit/", "events/"))
    audit = world.admin.api("GET", "audit/?kind=EdgeCluster").text
    assert "Issued a join token" in audit and all(each not in shown + audit for each in (token, issued))
    assert world.admin.through_token(readOnly=True).api("POST", "edgeclusters/a/token/").status_code == 403
    assert "serial" in errors(world.admin.api("POST", "edgeclusters/a/revoke/", {"serial": "abc"}))


def test_a_community_keeps_unknown_names_and_warns_of_them(world):
    stated(world.admin, "harbour", 1)
    made = world.admin.create("communities/", "all", members=["Harbour.Connector ", "inland.conector", ""])
    assert made["spec"]["members"] == ["harbour.connector", "inland.conector"]
    assert (made["status"]["phase"], made["status"]["unknownMembers"]) == ("Waiting", ["inland.conector"])
    stated(world.admin, "inland", 2)
    [warning] = Community.objects.get().warnings
    assert warning.field == "spec.members.1" and "Did you mean 'inland.connector'?" in warning.message
    world.admin.patch("communities/all/", members=["harbour.connector", "inland.connector"])
    assert Community.objects.get().phase == "Active"
    world.admin.api("DELETE", "edgeclusters/inland/")
    assert (Community.objects.get().phase, Community.objects.get().unknown_members) == ("Waiting", ["inland.connector"])
    assert "not the name" in errors(world.admin.patch("communities/all/", members=["a;b"]))["spec.members"]


def test_the_forms_take_rows_and_boxes(world):
    row = {key: ", ".join(each) if isinstance(each, list) else each for key, each in connector("far", 1).items()}
    rows = {f"endpoints-{key}": ["", each] for key, each in (row | {"name": "connector"}).items()}
    wrong = submit(world.admin, "/edgeclusters/_new/", name="far", **rows, **{"endpoints-port": ["", "many"]})
    assert "Endpoint 1, port" in wrong.text and 'value="192.0.2.1"' in wrong.text
    assert submit(world.admin, "/edgeclusters/_new/", name="far", cidrs="10.101.0.0/16\r\n", **rows).status_code == 302
    assert EdgeCluster.objects.get().endpoints == [connector("far", 1)] and settled("far").state == "Active"
    submit(world.admin, "/communities/_new/", name="all", members=["far.connector", " later.connector", ""])
    assert Community.objects.get().members == ["far.connector", "later.connector"]
    submit(world.admin, "/communities/all/edit/", members=None)
    assert Community.objects.get().members == []
