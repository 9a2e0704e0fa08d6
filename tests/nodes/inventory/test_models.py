import pytest

from clusters.models import Cluster
from console.core.resource import status, writes
from console.core.values.problems import Invalid
from nodes.inventory.models import Group, Host, HostCluster, Location
from tests.support.forms import inputs, submit
from tests.support.inventory import FOUND_DOWN
from tests.support.world import errors, kubeconfig_text, new_key, reconcile_due


@pytest.mark.parametrize("route", ["groups/", "hostclusters/", "hosts/"])
def test_a_location_is_needed_and_then_fixed(world, inventory, route):
    spec = {"fqdn": "a.invalid"} if route == "hosts/" else {}
    assert errors(world.admin.try_create(route, "a", **spec)) == {"spec.location": "This field is required."}
    assert (
        "no location named 'north'" in errors(world.stranger.try_create(route, "a", location="north"))["spec.location"]
    )
    world.admin.create(route, "a", location="north", **spec)
    refused = errors(world.admin.patch(f"{route}a/", location="south"))
    assert refused == {"spec.location": "This cannot be changed after creation."}


@pytest.mark.slow
def test_nothing_in_use_can_be_deleted(world, inventory):
    admin = world.admin
    admin.create("cloudcredentials/", "key", driver="ssh", config={"sshKey": new_key()})
    admin.create("groups/", "shop", location="north")
    admin.create("hostclusters/", "rack", location="north")
    inventory.add("h1", hostClusterName="rack", sshCredential="key")
    inventory.add_cluster("c", {}, {"location": "south"}, groupName="shop")
    dependants = {
        "locations/north/": ["host cluster rack", "host h1", "group shop"],
        "locations/south/": ["node template c"],
        "hostclusters/rack/": ["host h1"],
        "groups/shop/": ["cluster c"],
        "cloudcredentials/key/": ["host h1"],
    }
    for route, names in dependants.items():
        answer = admin.api("DELETE", route)
        assert answer.status_code == 409 and all(name in answer.json()["detail"] for name in names), answer.text
    admin.patch("clusters/c/", groupName=None)
    for route in ("nodetemplates/c/", "hosts/h1/", *reversed(dependants)):
        assert admin.api("DELETE", route).status_code == 204, route


def test_a_managed_group_is_changed_only_by_its_manager_until_that_is_cleared(world, inventory):
    admin, route = world.admin, "groups/shop/"
    admin.create("groups/", "shop", location="north", managedBy="terraform")
    for answer in (
        admin.patch(route, tags={"a": "b"}),
        admin.patch(route, tags={"a": "b"}, manager="ansible"),
        admin.patch(route, tags={"a": "b"}, managedBy=None),
        admin.patch(route, managedBy="me"),
        admin.api("PATCH", route, {"metadata": {"labels": {"a": "b"}}}),
        world.root.api("DELETE", route),
    ):
        assert answer.status_code == 409 and "is managed by 'terraform'" in answer.text
    assert "is managed by" in submit(admin, "/groups/shop/edit/", description="By hand").text
    changed = admin.patch(route, tags={"a": "b"}, manager="terraform").json()["spec"]
    assert changed["tags"] == {"a": "b"} and "manager" not in changed
    assert submit(admin, "/groups/shop/edit/", managed_by="").status_code == 302
    assert admin.api("DELETE", route).status_code == 204


@pytest.mark.slow
def test_any_cluster_can_be_in_a_group_and_none_is_put_there_unasked(world, inventory):
    world.admin.create("groups/", "shop", location="north")
    assert inputs(world.admin, "/clusters/_new/")["group"] == [""]
    assert submit(world.admin, "/clusters/_new/", name="built", group="shop").status_code == 302
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()})
    assert submit(world.admin, "/clusters/far/edit/", group="shop").status_code == 302
    assert world.admin.get("clusters/far/")["spec"]["groupName"] == "shop"
    assert world.admin.get("groups/shop/")["status"]["clusters"] == ["built", "far"]
    assert 'href="/groups/shop/"' in world.admin.pages.get("/clusters/built/").text
    foreign = Cluster(
        tenant=world.other_tenant, name="x", provider_name="rke", rke_config={}, group=Group.objects.get()
    )
    with pytest.raises(Invalid, match="no group named 'shop'"):
        writes.save(world.root.user, foreign)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"fqdn": "root@b.invalid"}, "fields of their own"),
        ({"fqdn": "H1.invalid."}, "already the address of the host 'h1'"),
        ({"sshUser": "a; id"}, "Enter a user name"),
        ({"port": 70000}, "65535"),
        ({"internalAddress": "b.invalid"}, "Enter an IPv4 address"),
        ({"certificate": "abc"}, "in PEM"),
        ({"certificate": new_key()}, "holds a private key"),
        ({"tags": {"a b": "c"}}, "not a valid key"),
        ({"tags": {"a": "b\nc"}}, "one line"),
        ({"hostClusterName": "rack"}, "is in the location 'south'"),
        ({"version": "7"}, "metadata.resourceVersion"),
    ],
    ids=lambda each: next(iter(each)) if isinstance(each, dict) else "",
)
def test_a_faulty_host_is_refused_at_its_field(world, inventory, spec, words):
    inventory.add("h1")
    world.admin.create("hostclusters/", "rack", location="south")
    found = errors(world.admin.try_create("hosts/", "b", **{"fqdn": "b.invalid", "location": "north", **spec}))
    assert list(found) == [f"spec.{next(iter(spec))}"] and words in str(found)


def test_a_superusers_address_is_trusted_only_until_another_changes_where_it_leads(world, inventory):
    world.root.create("hosts/", "h", fqdn="h.invalid", location="north")
    world.admin.patch("hosts/h/", tags={"a": "b"})
    assert Host.objects.get().trusted
    world.admin.patch("hosts/h/", port=5432)
    world.root.patch("hosts/h/", authorizerPort=65000)
    assert not Host.objects.get().trusted


@pytest.mark.slow
def test_places_count_their_hosts_and_lists_filter_by_place_and_tag(world, inventory):
    world.admin.create("hostclusters/", "rack", location="north")
    inventory.add("a", "b", hostClusterName="rack", tags={"disk": "ssd"})
    inventory.add("c", location="south")
    status.write(Host.objects.get(name="b"), FOUND_DOWN)
    reconcile_due(Location, HostCluster)
    rack = world.admin.get("hostclusters/rack/")["status"]
    assert (rack["phase"], rack["nodes"], rack["hostCounts"]) == ("Degraded", ["a", "b"], {"Free": 1, "Down": 1})
    assert world.admin.get("locations/north/")["status"]["statuses"] == {
        "ProvisionState": "CREATED",
        "HealthState": "WARNING",
        "Version": "1",
        "Error": "1 of 2 hosts is down.",
    }
    for query, names in {
        "location=south": "c",
        "hostCluster=rack&phase=down": "b",
        "tagSelector=disk=ssd": "ab",
    }.items():
        assert [each["metadata"]["name"] for each in world.admin.get(f"hosts/?{query}")["items"]] == list(names)
    world.admin.patch("hosts/b/", hostClusterName=None)
    reconcile_due(HostCluster)
    assert world.admin.get("hostclusters/rack/")["status"]["phase"] == "Ready"
