"""Which host a node gets. These stop before SSH; tests/lab/nodes/test_inventory.py covers the rest."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from clusters.models import Cluster
from console.core.db import locks
from console.core.reconcile import loop
from console.core.resource import deletion, status
from console.core.values.conditions import Condition
from console.site.alerts.checks import run_checks
from nodes.inventory.allocation import claims
from nodes.inventory.models import Host
from nodes.models import Node, NodePool, NodeTemplate
from tests.support.console import CONTROL
from tests.support.inventory import FOUND_DOWN, FOUND_FIT, run_node, stop_before_ssh
from tests.support.world import conditions, errors, new_key, reconcile_due

committing = pytest.mark.django_db(transaction=True)


@pytest.fixture(autouse=True)
def no_ssh(monkeypatch):
    stop_before_ssh(monkeypatch)


@pytest.mark.slow
def test_hosts_are_picked_by_location_host_cluster_and_inherited_tags(world, inventory):
    world.admin.patch("locations/south/", tags={"disk": "ssd"})
    world.admin.create("hostclusters/", "rack", location="north", tags={"size": "Standard A4/v2"})
    world.admin.create("groups/", "shop", location="south")
    inventory.add("a", "b")
    inventory.add("c", "d", hostClusterName="rack")
    inventory.add("e", location="south", tags={"disk": "hdd"})
    inventory.add("f", location="south")
    for name, config, group in [
        ("tagged", {"tags": {"disk": "ssd"}}, None),
        ("grouped", {}, "shop"),
        ("moved", {"location": "north"}, "shop"),
        ("racked", {"hostCluster": "rack"}, "shop"),
        ("sized", {"tags": {"size": "Standard A4/v2"}}, None),
    ]:
        inventory.add_cluster(name, {"w": {}}, config, groupName=group)
        reconcile_due(Node)
    lent = {host: holder.partition("/")[0] for host, holder in inventory.lent().items()}
    assert lent == {"a": "moved", "c": "racked", "d": "sized", "e": "grouped", "f": "tagged"}


@pytest.mark.slow
def test_another_tenants_hosts_are_never_lent(world, inventory):
    inventory.add("a")
    inventory.admin = world.stranger
    inventory.add_cluster("c", {"w": {}})
    assert run_node("c", "w-1").status_message == "Too few hosts: the inventory has none."


@pytest.mark.slow
def test_etcd_is_spread_across_host_clusters_before_workers_take_any(world, inventory):
    for rack, names in {"r1": "abcd", "r2": "e", "r3": "f"}.items():
        world.admin.create("hostclusters/", rack, location="north")
        inventory.add(*names, hostClusterName=rack)
    inventory.add_cluster("c", {"m": {**CONTROL, "quantity": 3}, "w": {"quantity": 4}})
    assert "get their hosts first" in run_node("c", "w-1").status_message and inventory.lent() == {}
    for name in ("m-1", "m-2", "m-3"):
        run_node("c", name)
    assert set(inventory.lent()) == set("aef")


@pytest.mark.slow
def test_the_control_plane_keeps_to_its_range_and_workers_leave_that_to_it(inventory):
    inventory.add("a-inside", address="198.51.100.1")
    inventory.add("b-in-pod-range", address="10.42.0.9")
    inventory.add("c-arm", architecture="arm64")
    inventory.add("d-outside")
    config = {"controlPlaneCidr": "198.51.100.0/24"}
    inventory.add_cluster("c", {"w": {}}, rkeConfig=config)
    reconcile_due(Node)
    inventory.admin.create("clusters/c/nodepools/", "m", nodeTemplateName="c", quantity=3, **CONTROL)
    reconcile_due(NodePool)
    run_node("c", "m-1")
    assert inventory.lent() == {"a-inside": "c/m-1", "d-outside": "c/w-1"}
    assert run_node("c", "m-2").status_message.endswith(
        "(2 in use, 2 outside the control plane's range 198.51.100.0/24)."
    )


@committing
@pytest.mark.slow
def test_a_shortage_of_hosts_is_shown_everywhere_until_hosts_are_free(world, inventory):
    inventory.add("a", "b")
    status.write(Host.objects.get(name="b"), FOUND_DOWN)
    inventory.add_cluster("c", {"m": {**CONTROL, "quantity": 3}}, {"location": "north"})
    reconcile_due(Node, NodePool, Cluster)
    message = "Too few hosts: none in the location 'north' is free to take (1 down, 1 in use)."
    assert message in conditions(world.admin.get("clusters/c/nodepools/m/"))["Updated"]["message"]
    assert message in conditions(world.admin.get("clusters/c/"))["Provisioned"]["message"]
    assert "Nodes are waiting for hosts" in world.admin.pages.get("/hosts/").text
    assert "waiting for hosts" not in world.stranger.pages.get("/hosts/").text
    found = {(each.subject.name, each.reason) for each in run_checks() if not each.is_muted}
    assert found == {("m", "TooFewHosts")}

    status.write(Host.objects.get(name="b"), *FOUND_FIT)
    inventory.add("c")
    reconcile_due(Node, NodePool)
    assert len(inventory.lent()) == 3 and list(run_checks()) == []
    assert "Too few" not in world.admin.api("GET", "clusters/c/nodepools/m/").text


@pytest.mark.slow
def test_a_node_that_finds_no_host_takes_no_lock_on_its_tenant(inventory, monkeypatch):
    inventory.add_cluster("c", {"w": {}})
    monkeypatch.setattr(locks, "tenant", lambda *_, **__: pytest.fail("It took the tenant's lock."))
    reconcile_due(Node)
    assert Node.objects.get().outcome.reason == "TooFewHosts"


@pytest.mark.slow
def test_the_more_nodes_wait_for_hosts_the_less_often_each_polls(inventory, monkeypatch):
    monkeypatch.setattr(claims, "MIN_POLL_SECONDS", 1)
    monkeypatch.setattr(claims, "jittered", lambda seconds: 60 * seconds)
    inventory.add_cluster("c", {"w": {"quantity": 8}})
    reconcile_due(Node)
    waits = [(node.due_at - timezone.now()).total_seconds() for node in Node.objects.all()]
    assert [round(seconds / 60) for seconds in waits] == [8] * 8


@pytest.mark.slow
def test_a_host_that_is_down_in_use_needs_attention_unless_its_node_already_does(inventory):
    inventory.add("a")
    inventory.add_cluster("c", {"w": {}})
    node = run_node("c", "w-1")
    status.write(Host.objects.get(), FOUND_DOWN)
    assert [each.columns["title"] for each in run_checks()] == ["Host a is down while in use"]
    status.write(node, Condition("Saved", True), Condition("Ready", False), has_been_ready=True)
    assert [each.reason for each in run_checks() if not each.is_muted] == ["NodeNotReady"]


@pytest.mark.slow
def test_a_node_that_waits_follows_its_template(world, inventory):
    inventory.add("a", tags={"disk": "ssd"})
    inventory.add_cluster("c", {"w": {}}, {"tags": {"disk": "sdd"}})
    assert run_node("c", "w-1").status_message == "Too few hosts: the inventory has none with the tags 'disk=sdd'."
    world.admin.patch("nodetemplates/c/", config={"tags": {"disk": "ssd"}})
    reconcile_due(Node)
    assert inventory.lent() == {"a": "c/w-1"}


@committing
@pytest.mark.slow
def test_nodes_that_race_for_the_last_hosts_never_share_one(inventory):
    inventory.add(*"abcde")
    for name in ("one", "two"):
        inventory.add_cluster(name, {"w": {"quantity": 4}})
    start = threading.Barrier(8)

    def race(uid):
        start.wait(60)
        try:
            loop.reconcile(Node, uid)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(race, Node.objects.values_list("pk", flat=True)))
    assert Counter(node.outcome.reason for node in Node.objects.all()) == {"InProgress": 5, "TooFewHosts": 3}
    winners = Node.objects.filter(template_snapshot__isnull=False).values_list("pk", flat=True)
    assert sorted(Host.objects.values_list("claim", flat=True)) == sorted(winners)


@pytest.mark.slow
def test_the_database_itself_keeps_one_host_to_one_node(inventory):
    inventory.add("a", "b")
    inventory.add_cluster("c", {"w": {"quantity": 2}})
    first, second = run_node("c", "w-1"), Node.objects.get(name="w-2")
    for name, columns in (("a", {"node": second}), ("b", {"claim": first.pk}), ("b", {"node": second})):
        with pytest.raises(IntegrityError), transaction.atomic():
            Host.objects.filter(name=name).update(**columns)


@pytest.mark.slow
def test_a_host_in_use_stays_where_it_is_and_has_no_power_switch(world, inventory):
    inventory.add("a")
    inventory.add_cluster("c", {"w": {}})
    status.write(run_node("c", "w-1"), Condition("Saved", True))
    assert "in use by node c/w-1" in world.admin.api("DELETE", "hosts/a/").json()["detail"]
    assert "while the host is the node c/w-1" in errors(world.admin.patch("hosts/a/", fqdn="b.invalid"))["spec.fqdn"]
    assert world.admin.api("POST", "clusters/c/nodes/w-1/poweroff/").status_code == 409
    assert 'href="/hosts/a/"' in world.admin.pages.get("/clusters/c/nodes/w-1/").text


@pytest.mark.slow
@pytest.mark.parametrize("model", [Node, NodePool, Cluster])
def test_a_host_whose_holder_is_dropped_by_force_is_not_lent_unwiped(inventory, model):
    inventory.add("a")
    inventory.add_cluster("c", {"w": {}})
    run_node("c", "w-1")
    deletion.drop(model.objects.get())
    inventory.add_cluster("d", {"w": {}})
    assert run_node("d", "w-1").status_message.endswith("(1 being wiped).")


@pytest.mark.slow
def test_the_hosts_of_a_cluster_that_went_to_another_console_are_not_wiped(world, inventory):
    inventory.add("a")
    inventory.add_cluster("c", {"w": {}})
    run_node("c", "w-1")
    status.write(Cluster.objects.get(), custody="Released")
    assert world.root.api("DELETE", "clusters/c/").status_code == 204
    host = Host.objects.get()
    assert (host.phase, host.is_abandoned) == ("InUse", False)


@committing
def test_a_template_says_which_place_is_missing_until_it_is_made(world, inventory):
    world.admin.create("nodetemplates/", "t", driver="inventory", config={"location": "east"})
    reconcile_due(NodeTemplate)
    assert NodeTemplate.objects.get().status_message == "There is no location named 'east'."
    world.admin.create("locations/", "east")
    reconcile_due(NodeTemplate)
    assert NodeTemplate.objects.get().condition("Ready").status
    refused = errors(world.admin.patch("nodetemplates/t/", config={"authorizedKey": new_key()}))
    assert "This is a private key" in refused["spec.config.authorizedKey"]
