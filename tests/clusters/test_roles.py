"""What a cluster's owner cannot borrow from the tenant. tests/contracts/test_roles.py has the rights themselves."""

import pytest

from clusters.models import AccessGrant, Cluster
from console.core.resource import status, writes
from console.core.values.conditions import Condition
from console.site.alerts.models import AttentionItem
from nodes.engine.transfer import bundle
from tests.support.built import built
from tests.support.forms import submit
from tests.support.imported_cluster import open_item_titles
from tests.support.inventory import Inventory
from tests.support.world import Person, errors, kubeconfig_text, new_key, reconcile_due

pytestmark = pytest.mark.slow
ALL_ROLES = {"etcd": True, "controlPlane": True, "worker": True}
NO_KEY = {"spec.customConfig.sshCredential": "There is no credential named 'key'."}


@pytest.fixture
def owner(world):
    """mel owns the cluster `mine`, and has no role in `theirs`."""
    inventory = Inventory(world)
    inventory.add_cluster("mine", {"all": ALL_ROLES}, owners=["mel"])
    inventory.add_cluster("theirs", {"all": ALL_ROLES})
    world.admin.create("cloudcredentials/", "key", driver="ssh", config={"sshKey": new_key()})
    return world.member


def test_an_owner_adds_pools_only_from_the_templates_that_the_cluster_has(world, owner):
    owner.create("clusters/mine/nodepools/", "more", nodeTemplateName="mine")
    world.admin.patch("clusters/theirs/", viewers=["mel"])
    world.admin.create("platforms/", "default", auditors=["mel"])
    refused = owner.try_create("clusters/mine/nodepools/", "other", nodeTemplateName="theirs")
    assert errors(refused) == {"spec.nodeTemplateName": "There is no node template named 'theirs'."}


def test_an_owner_of_two_clusters_carries_no_template_from_one_to_the_other(world, owner):
    world.admin.patch("clusters/theirs/", owners=["mel"])
    refused = owner.try_create("clusters/mine/nodepools/", "other", nodeTemplateName="theirs")
    assert errors(refused) == {"spec.nodeTemplateName": "There is no node template named 'theirs'."}


def test_an_owner_cannot_point_a_stored_key_at_a_host(world, owner):
    host = {"address": "a.invalid", "user": "root", "sshCredential": "key"}
    assert errors(owner.try_create("clusters/mine/nodes/", "a", customConfig=host)) == NO_KEY
    world.admin.create("clusters/mine/nodes/", "a", customConfig=host)
    assert owner.patch("clusters/mine/nodes/a/", displayName="Mine").status_code == 200
    assert submit(owner, "/clusters/mine/nodes/a/edit/").status_code == 302
    assert errors(owner.patch("clusters/mine/nodes/a/", customConfig={"address": "b.invalid"})) == NO_KEY


def test_an_owner_keeps_the_clusters_group_and_cannot_change_it(world, owner):
    world.admin.create("groups/", "rack", location="north")
    world.admin.patch("clusters/mine/", groupName="rack")
    assert submit(owner, "/clusters/mine/edit/", description="Ours").status_code == 302
    assert Cluster.objects.get(name="mine").group.name == "rack"
    assert "Only an administrator" in errors(owner.patch("clusters/mine/", groupName=None))["spec.groupName"]


def test_an_owner_creates_imports_and_takes_over_no_cluster(world, owner):
    assert owner.try_create("clusters/", "new", rkeConfig={}).status_code == 403
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()}, owners=["mel"])
    assert "Only an administrator" in owner.api("POST", "clusters/far/takeover/", {}).json()["detail"]


def test_an_owner_of_a_cluster_of_local_hosts_only_sees_it(world):
    world.local_cluster("lab", owners=["mel"])
    assert world.member.get("clusters/lab/nodepools/")["count"] == 2
    refused = world.member.patch("clusters/lab/nodepools/web/", quantity=9)
    assert (refused.status_code, refused.json()["detail"]) == (403, "Only a superuser can change the node pool 'web'.")
    assert world.member.api("POST", "clusters/lab/kubeconfig/").status_code == 403


def test_an_owner_gives_roles_on_the_access_tab_and_in_the_form(world, owner):
    Person("vic", world.tenant)
    owner.pages.post("/clusters/mine/role/", {"person": " Vic ", "role": "viewer"})
    owner.pages.post("/clusters/mine/role/", {"person": "Site Ops", "role": "owner", "holder": "group"})
    assert submit(owner, "/clusters/mine/edit/", viewer_groups="auditors").status_code == 302
    spec = owner.get("clusters/mine/")["spec"]
    assert (spec["viewers"], spec["ownerGroups"], spec["viewerGroups"]) == (["vic"], ["Site Ops"], ["auditors"])


@pytest.mark.parametrize(
    ("lists", "problem"),
    [
        ({"viewers": ["nobody"]}, {"spec.viewers": "There is no user named 'nobody'."}),
        ({"owners": ["sam"]}, {"spec.owners": "There is no user named 'sam'."}),
        ({"viewers": ["mel"]}, {"spec.viewers": "mel is an owner already. List a person once."}),
    ],
)
def test_a_list_names_only_users_of_the_tenant_and_each_once(owner, lists, problem):
    assert errors(owner.patch("clusters/mine/", **lists)) == problem


def test_a_deleted_user_leaves_nothing_to_a_namesake(world, owner):
    assert world.admin.api("DELETE", "users/mel/").status_code == 204
    assert Person("mel", world.tenant).get("clusters/")["count"] == 0


def test_a_former_owners_direct_kubeconfigs_are_revoked(world):
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()}, owners=["mel"])
    writes.save(None, AccessGrant(cluster=Cluster.objects.get(), name="mel", user=world.member.user))
    AccessGrant.objects.update(due_at=None)
    world.admin.patch("clusters/far/", owners=[], viewers=["mel"])
    assert AccessGrant.objects.get().due_at
    AccessGrant.objects.update(cluster=Cluster.objects.get())
    Cluster.objects.update(stored_connection="")  # so that removing the binding calls nobody
    reconcile_due(AccessGrant)
    assert not AccessGrant.objects.exists()


def test_a_bundle_carries_no_roles_to_another_console(world):
    assert "mel" not in bundle.pack(built(world, owners=["mel"])).split('"')


def test_a_remedy_is_offered_only_to_those_who_can_use_it(world):
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()}, viewers=["mel"])
    status.write(Cluster.objects.get(name="far"), Condition("Reconciled", False, "Broken", "It broke."), halted=True)
    assert open_item_titles()
    remedy = AttentionItem.objects.get().remedy
    pages = [person.pages.get("/attention/").text for person in (world.admin, world.member)]
    assert [("It broke." in page, f">{remedy}</a>" in page) for page in pages] == [(True, True), (True, False)]
