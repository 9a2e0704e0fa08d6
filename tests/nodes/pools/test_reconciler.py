"""Pools against a stand-in provider. No cluster is built, so the tests say which nodes are ready."""

from datetime import datetime, timedelta

import pytest
from django.db.models import F

from clusters.models import Cluster
from console.core.outcomes import Retry
from console.core.resource import deletion, status
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from nodes.hostprep import setup
from nodes.machines.lifecycle import MAX_CREATION_ATTEMPTS
from nodes.models import CloudCredential, Node, NodePool, NodeTemplate
from tests.support.forms import submit
from tests.support.world import conditions, errors, reconcile_due

POOL, SMALL = "clusters/c/nodepools/web/", "nodetemplates/small/"
commits = pytest.mark.django_db(transaction=True)


@pytest.fixture
def admin(world, cloud):
    world.admin.create("clusters/", "c", rkeConfig={})
    world.admin.create("clusters/c/nodepools/", "web", nodeTemplateName="small", hostnamePrefix="web", quantity=3)
    status.write(Cluster.objects.get(), Condition("Ready", True), build_started=True)
    return world.admin


def pass_time(**duration):
    """Move every stored time back by this long, and reconcile the pool."""
    passed = timedelta(**duration)

    def earlier(moment):
        return (datetime.fromisoformat(moment) - passed).isoformat()

    for node in Node.objects.all():
        aged = [each | {"lastTransitionTime": earlier(each["lastTransitionTime"])} for each in node.conditions]
        Node.objects.filter(pk=node.pk).update(conditions=aged, created_at=F("created_at") - passed)
    unready = {uid: earlier(since) for uid, since in NodePool.objects.get().unready_since.items()}
    NodePool.objects.update(unready_since=unready, retried_at=F("retried_at") - passed)
    wake_all(NodePool.objects.all())
    reconcile_due(NodePool)


def settle():
    reconcile_due(CloudCredential, NodeTemplate, NodePool, Node)


def report(*names, ready=True):
    for node in Node.objects.filter(name__in=names):
        status.write(node, Condition("Saved", True), Condition("Ready", ready), has_been_ready=True)
    wake_all(NodePool.objects.all())


def node_names():
    return sorted(Node.objects.filter(deleted_at=None).values_list("name", flat=True))


@pytest.mark.slow
def test_remove_and_shrink_sent_three_times_removes_one_node(admin):
    reconcile_due(NodePool)
    report("web1", "web2")
    for _ in range(3):
        assert admin.api("POST", f"{POOL}shrink/", {"nodes": ["web2"]}).json()["spec"]["quantity"] == 2
        reconcile_due(NodePool)
    assert (node_names(), Node.objects.count()) == (["web1", "web3"], 3)
    deletion.drop(Node.objects.get(name="web2"))
    assert admin.api("POST", f"{POOL}shrink/", {"nodes": ["web2"]}).json()["spec"]["quantity"] == 2
    assert "no node named 'web9'" in errors(admin.api("POST", f"{POOL}shrink/", {"nodes": ["web9"]}))["nodes"]

    admin.pages.post(f"/{POOL}shrink/", {"node": "web1"})
    reconcile_due(NodePool)
    assert (node_names(), NodePool.objects.get().quantity) == (["web3"], 1)


@pytest.mark.lab
@commits
def test_only_a_real_change_outdates_nodes_and_they_roll_after_approval(world, admin, cloud):
    admin.patch(POOL, quantity=2)
    settle()
    report("web1", "web2")
    cloud.calls.clear()
    for route in (POOL, SMALL, "cloudcredentials/key/", "clusters/c/nodes/web1/"):
        assert submit(admin, f"/{route}edit/").status_code == 302
        assert admin.patch(route, **{"displayName" if route == POOL else "description": "Edited"}).status_code == 200
    settle()
    assert (cloud.calls, admin.get(POOL)["status"]["outdatedNodes"]) == ([], {})
    assert admin.api("POST", f"{POOL}roll/").status_code == 409

    world.root.patch(SMALL, config={"image": "debian-12"})
    settle()
    pool = admin.get(POOL)
    assert pool["status"]["outdatedNodes"] == {name: ["image: ubuntu-24.04 → debian-12"] for name in ("web1", "web2")}
    assert conditions(pool)["UpToDate"]["reason"] == "AwaitingConsent"
    assert "Replace 2 nodes" in admin.pages.get(f"/{POOL}").text
    assert [call for call in cloud.calls if not call.startswith("GET")] == []

    assert admin.api("POST", f"{POOL}roll/", {"templateDigest": "stale"}).status_code == 409
    admin.api("POST", f"{POOL}roll/", {"templateDigest": pool["status"]["templateDigest"]})
    settle()
    assert node_names() == ["web1", "web2", "web3"]
    for fresh, expected in (("web3", ["web1", "web2", "web3"]), ("web2", ["web2", "web3"])):
        report(fresh)
        settle()
        assert node_names() == expected
    assert (cloud.most_servers, [server["image"]["name"] for server in cloud.servers]) == (3, ["debian-12"] * 2)
    assert conditions(admin.get(POOL))["UpToDate"]["status"] == "True"


@pytest.mark.slow
def test_outside_the_maintenance_window_a_roll_only_finishes_what_it_has_begun(admin):
    reconcile_due(NodePool)
    for node in Node.objects.all():
        status.write(node, **node.template.snapshot())
    report(*node_names())
    window = {"days": [f"{datetime.now() + timedelta(days=3):%A}"], "start": "01:00", "end": "02:00"}
    assert admin.patch("clusters/c/", rkeConfig={"maintenanceWindow": window}).status_code == 200
    admin.patch(SMALL, dockerVersion="1.7")
    admin.api("POST", f"{POOL}roll/")
    reconcile_due(NodePool)
    assert (node_names(), conditions(admin.get(POOL))["UpToDate"]["reason"]) == (
        ["web1", "web2", "web3"],
        "AwaitingWindow",
    )
    assert "Start now" in admin.pages.get(f"/{POOL}").text

    admin.api("POST", f"{POOL}roll/", {"now": True})
    reconcile_due(NodePool)
    assert node_names() == ["web1", "web2", "web3", "web4"]

    admin.api("POST", f"{POOL}roll/")
    report("web4")
    reconcile_due(NodePool)
    deletion.drop(Node.objects.get(name="web3"))
    pass_time(minutes=1)
    assert node_names() == ["web1", "web2", "web4"]


@pytest.mark.slow
def test_an_approval_does_not_cover_a_later_change(admin):
    reconcile_due(NodePool)
    for node in Node.objects.all():
        status.write(node, **node.template.snapshot())
    report(*node_names())
    for interruption in (lambda: admin.patch(SMALL, dockerVersion="2"), lambda: admin.api("POST", f"{POOL}stoproll/")):
        admin.patch(SMALL, dockerVersion="1.7")
        assert admin.api("POST", f"{POOL}roll/").json()["status"]["rolling"]
        interruption()
        reconcile_due(NodePool)
        assert (node_names(), conditions(admin.get(POOL))["UpToDate"]["reason"]) == (
            ["web1", "web2", "web3"],
            "AwaitingConsent",
        )


@pytest.mark.lab
@commits
def test_machines_that_fail_to_boot_are_replaced_with_backoff_until_the_pool_gives_up(world, admin, cloud):
    admin.patch(POOL, quantity=2)
    cloud.break_servers = "the hypervisor is on fire"
    settle()

    def made():
        return cloud.calls.count("POST /servers")

    for minutes, expected in ((1, 2), (1, 4), (3, 4), (1, 6), (7, 6), (1, 8), (600, 8)):
        pass_time(minutes=minutes)
        settle()
        assert made() == expected
    assert cloud.most_servers <= 3
    cause = conditions(admin.get(POOL))["Reconciled"]["message"]
    assert cause.startswith("Its machines failed 4 times in a row, so it makes no more.")
    assert "the hypervisor is on fire" in cause

    cloud.break_servers = None
    admin.api("POST", f"{POOL}retry/")
    settle()
    assert [node.state for node in Node.objects.all()] == ["Waiting"] * 2


@pytest.mark.slow
def test_repair_replaces_a_node_that_stays_unready_and_stops_when_many_fail(admin):
    admin.patch(POOL, deleteNotReadyAfterSecs=300)
    reconcile_due(NodePool)
    report(*node_names())
    report("web1", "web2", ready=False)
    for _ in range(2):
        pass_time(hours=1)
    assert node_names() == ["web1", "web2", "web3"]
    message = "2 of the pool's 3 nodes are not ready, and repair stops above 1."
    assert conditions(admin.get(POOL))["Repair"]["message"] == message

    report("web2")
    status.write(Cluster.objects.get(), Condition("Ready", False))
    for _ in range(2):
        pass_time(hours=1)
    status.write(Cluster.objects.get(), Condition("Ready", True))
    for seconds, expected in ((0, "web1 web2 web3"), (290, "web1 web2 web3"), (20, "web2 web3 web4")):
        pass_time(seconds=seconds)
        assert node_names() == expected.split()

    admin.patch(POOL, deleteNotReadyAfterSecs=0)
    reconcile_due(NodePool)
    assert "Repair" not in conditions(admin.get(POOL))


@pytest.mark.slow
def test_the_quantity_stays_within_the_bounds_of_autoscaling(admin):
    assert "lower the quantity too" in errors(admin.patch(POOL, maxQuantity=2))["spec.maxQuantity"]
    assert admin.patch(POOL, minQuantity=4, maxQuantity=9).json()["spec"]["quantity"] == 4
    assert admin.patch(POOL, minQuantity=None, maxQuantity="2", quantity=2).status_code == 200
    assert errors(admin.patch(POOL, quantity=3)) == {"spec.quantity": "The pool scales between 0 and 2 nodes."}
    assert list(errors(admin.patch(POOL, minQuantity=3))) == ["spec.minQuantity"]
    assert list(errors(admin.patch(POOL, minQuantity=1, maxQuantity=None))) == ["spec.maxQuantity"]
    assert admin.patch(POOL, maxQuantity=None, quantity=5).json()["spec"]["quantity"] == 5


def test_only_a_worker_pool_can_autoscale_or_repair(admin):
    Cluster.objects.update(build_started=False)
    members = {"nodeTemplateName": "small", "etcd": True, "maxQuantity": 3, "deleteNotReadyAfterSecs": 60}
    assert errors(admin.try_create("clusters/c/nodepools/", "p", **members)).keys() == {
        "spec.maxQuantity",
        "spec.deleteNotReadyAfterSecs",
    }


@pytest.mark.lab
@commits
def test_a_machine_that_dies_while_it_is_set_up_counts_as_failed(admin, monkeypatch):
    def gone(node, run):
        raise Retry("HostUnreachable", "It went away.")

    monkeypatch.setattr(setup, "prepare", gone)
    admin.patch(POOL, quantity=1)
    settle()
    Node.objects.update(attempts=MAX_CREATION_ATTEMPTS - 1)
    wake_all(Node.objects.all())
    settle()
    assert (Node.objects.get().state, Node.objects.get().status_message) == (
        "Failed",
        "Gave up after 9 tries. It went away.",
    )


@pytest.mark.slow
def test_repair_gives_up_on_machines_that_boot_and_never_join(admin):
    admin.patch(POOL, quantity=1, deleteNotReadyAfterSecs=60)
    seen = set()
    for _ in range(12):
        pass_time(hours=1)
        Node.objects.exclude(deleted_at=None).delete()
        seen.add(node := Node.objects.get())
        status.write(node, Condition("Saved", True))
    assert (len(seen), conditions(admin.get(POOL))["Reconciled"]["reason"]) == (4, "Blocked")


@pytest.mark.slow
def test_members_are_replaced_at_once_before_the_build_and_never_after(admin):
    NodePool.objects.update(etcd=True, quantity=1)
    for has_started, expected in ((False, ["web2"]), (True, ["web2"])):
        Cluster.objects.update(build_started=False)
        pass_time()
        node = Node.objects.get(deleted_at=None)
        status.write(node, **node.template.snapshot())
        admin.patch(SMALL, dockerVersion=str(1 + has_started))
        assert admin.api("POST", f"{POOL}roll/").status_code == 202
        Cluster.objects.update(build_started=has_started)
        pass_time()
        assert node_names() == expected
