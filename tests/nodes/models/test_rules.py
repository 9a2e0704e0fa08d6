"""Pools, nodes and templates as records. No machine is made."""

import pytest

from clusters.models import Cluster
from console.core.resource import writes
from nodes.drivers.local import privilege
from nodes.models import Node, NodeDriver, NodePool, NodeTemplate
from tests.support.forms import submit
from tests.support.world import conditions, errors, kubeconfig_text, reconcile_due

POOLS = "clusters/lab/nodepools/"


def node_names():
    return sorted(Node.objects.filter(deleted_at=None).values_list("name", flat=True))


@pytest.mark.slow
def test_a_pool_grows_shrinks_and_replaces_a_deleted_node(world):
    world.local_cluster()
    reconcile_due(NodePool)
    assert node_names() == ["control-1", "web-1", "web-2"]
    world.root.pages.post(f"/{POOLS}web/grow/")
    assert world.root.api("DELETE", "clusters/lab/nodes/web-1/").status_code == 202
    reconcile_due(NodePool)
    assert node_names() == ["control-1", "web-2", "web-3", "web-4"]
    world.root.patch(f"{POOLS}web/", quantity=0)
    reconcile_due(NodePool)
    assert node_names() == ["control-1"]
    refused = world.root.pages.post(f"/{POOLS}web/shrink/", headers={"HX-Request": "true"})
    assert (refused.status_code, refused.text) == (409, "Choose the node to remove.")


def test_a_cluster_waits_for_its_roles_and_says_which(world):
    world.root.create("clusters/", "empty", rkeConfig={})
    reconcile_due(Cluster)
    cluster = world.root.get("clusters/empty/")
    assert cluster["status"]["phase"] == "Waiting"
    assert conditions(cluster)["Provisioned"]["message"] == "Add a node pool with the etcd and control-plane roles."
    assert world.root.api("POST", "clusters/empty/kubeconfig/").status_code == 409


@pytest.mark.slow
def test_only_a_superuser_makes_or_changes_anything_local(world):
    assert world.admin.try_create("nodetemplates/", "mine", driver="local").status_code == 403
    world.root.create("nodetemplates/", "hosts", driver="local")
    world.admin.create("clusters/", "lab", rkeConfig={})
    for route in (POOLS, "clusters/lab/nodes/"):
        assert world.admin.try_create(route, "p", nodeTemplateName="hosts").status_code == 403
    assert "Only a superuser" in submit(world.admin, f"/{POOLS}_new/", name="p", template="hosts").text
    world.root.create(POOLS, "p", nodeTemplateName="hosts")
    assert world.admin.patch("clusters/lab/", description="x").status_code == 403
    assert world.admin.api("POST", "clusters/lab/kubeconfig/").status_code == 403


@pytest.mark.slow
def test_another_tenants_template_looks_like_one_that_does_not_exist(world):
    world.root.create("nodetemplates/", "hosts", driver="local")
    world.stranger.create("clusters/", "lab", rkeConfig={})
    for person, route in ((world.stranger, POOLS), (world.root, f"{POOLS}?tenant=other")):
        for name in ("hosts", "nothing"):
            refused = errors(person.try_create(route, "p", nodeTemplateName=name))
            assert refused == {"spec.nodeTemplateName": f"There is no node template named '{name}'."}
    keys = {"cluster": Cluster.objects.get().pk, "template": NodeTemplate.objects.get().pk}
    assert "no node template named" in submit(world.root, "/admin/nodes/nodepool/add/", name="p", **keys).text


@pytest.mark.slow
def test_what_a_pool_cannot_do_is_refused_before_any_machine(world):
    world.local_cluster()
    world.root.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()})
    assert "only to clusters that it builds" in str(
        errors(world.root.try_create("clusters/far/nodepools/", "p", nodeTemplateName="hosts"))
    )
    assert errors(world.root.try_create(POOLS, "p")) == {"spec.nodeTemplateName": "This field is required."}
    for pods, words in (("10.213.0.0/16", "Local hosts have addresses in"), ("10.8.0.0/23", "has room for 2 nodes")):
        refused = errors(
            world.root.patch("clusters/lab/", rkeConfig={"services": {"kubeController": {"clusterCIDR": pods}}})
        )
        assert words in refused["spec.rkeConfig.services.kubeController.clusterCIDR"]


def test_a_template_in_use_cannot_be_deleted(world):
    world.local_cluster()
    refusal = world.root.api("DELETE", "nodetemplates/hosts/")
    assert refusal.status_code == 409
    assert "node pool lab/control, node pool lab/web" in refusal.json()["detail"]


def test_a_templates_settings_follow_from_its_driver(world):
    assert (
        "Did you mean 'routeOut'?"
        in errors(world.root.try_create("nodetemplates/", "t", driver="local", config={"routOut": True}))[
            "spec.config.routOut"
        ]
    )
    assert world.root.create("nodetemplates/", "t", driver="local", config={"routeOut": "true"})["spec"]["config"] == {
        "routeOut": True
    }
    submit(world.root, "/nodetemplates/t/edit/", config_routeOut=None)
    assert NodeTemplate.objects.get().config == {"routeOut": False}
    world.root.patch("nodedrivers/local/", active=False)
    assert "inactive" in errors(world.root.try_create("nodetemplates/", "u", driver="local"))["spec.driver"]


@pytest.mark.django_db(transaction=True)
@pytest.mark.slow
def test_without_privilege_it_says_so_and_the_cluster_can_still_be_deleted(world, monkeypatch):
    monkeypatch.setattr(privilege, "has_privilege", lambda: False)
    world.local_cluster()
    writes.retry(None, NodeDriver.objects.get(name="local"))
    reconcile_due()
    for route in ("nodedrivers/local/", "nodetemplates/hosts/", "clusters/lab/nodes/web-1/", "clusters/lab/"):
        assert "need root or sudo" in world.root.api("GET", route).text
    assert world.root.get("clusters/lab/")["status"]["phase"] == "Failed"
    assert "need root or sudo" in world.root.pages.get("/clusters/_new/").text
    assert world.root.api("DELETE", "clusters/lab/").status_code == 202
    reconcile_due()
    assert not Cluster.objects.exists()
    assert world.root.api("DELETE", "nodetemplates/hosts/").status_code == 204


@pytest.mark.slow
def test_the_wizard_makes_all_or_nothing_and_shows_every_error(world):
    world.root.create("nodetemplates/", "hosts", driver="local")
    page = submit(
        world.root, "/clusters/_new/", name="Bad", **{"pool-1-name": "control", "pool-0-hostname_prefix": "ok"}
    )
    assert "Use up to 63 lower-case" in page.text
    assert "A node pool named &#x27;control&#x27; already exists." in page.text
    assert "with the etcd role" in submit(world.root, "/clusters/_new/", name="c", **{"pool-0-etcd": None}).text
    assert not Cluster.objects.exists()
    assert submit(world.root, "/clusters/_new/", name="c").status_code == 302
    assert {pool.name: (pool.quantity, pool.roles) for pool in NodePool.objects.all()} == {
        "control": (1, ["etcd", "controlplane"]),
        "worker": (2, ["worker"]),
    }


@pytest.mark.slow
def test_a_pool_with_no_role_is_refused(world):
    world.local_cluster("c")
    pool = {"name": "p", "template": "hosts", "quantity": 1}
    rows = {"pool": "pool-0", **{f"pool-0-{key}": value for key, value in pool.items()}}
    assert (
        "Choose at least one role."
        in submit(
            world.root, "/clusters/_new/", name="d", **rows, **{"pool-0-etcd": None, "pool-0-control_plane": None}
        ).text
    )
    assert "Choose at least one role." in submit(world.root, "/clusters/c/nodepools/_new/", **pool, worker=None).text
    refused = world.root.try_create("clusters/c/nodepools/", "p", nodeTemplateName="hosts", worker=False)
    assert errors(refused) == {"spec.worker": "Choose at least one role."}
    assert (Cluster.objects.count(), NodePool.objects.count()) == (1, 2)
