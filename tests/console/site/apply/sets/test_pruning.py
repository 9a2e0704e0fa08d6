"""Named sets, and what pruning them may remove."""

import pytest

from clusters.models import Cluster
from console.core import kinds
from console.core.models import Tenant
from nodes.models import NodePool
from tenancy.models import ConfigMap, Project
from tests.console.site.apply.helpers import manifest, post
from tests.support.console import ALL_ROLES
from tests.support.templates import CONTROL, add_template, use
from tests.support.world import kubeconfig_text, reconcile_due
from tests.tenancy.conftest import on

pytestmark = pytest.mark.slow
KEPT, A, B = (manifest("ConfigMap", name) for name in ("kept", "a", "b"))
LENT = manifest("NodeTemplate", "lent", driver="inventory")
PROD = manifest("Cluster", "prod", importedConfig={"kubeconfig": kubeconfig_text()})
LAB = manifest("Cluster", "lab", rkeConfig={}) + manifest(
    "NodePool", "all", "lab", nodeTemplateName="lent", **ALL_ROLES
)
SHOP = manifest("Project", "shop", clusters=on(cpu=4))
WEB = manifest("Project", "web", parentProjectName="shop", clusters=on(cpu=2))


def namespace(project):
    return manifest("Namespace", "prod-app", project, clusterName="prod", namespace="app", hard={"cpu": 1})


#: For each protected object: what it needs, and its document.
PROTECTED = {
    "cluster/prod": ("", PROD),
    "nodepool/lab/more": (LENT + LAB, manifest("NodePool", "more", "lab", nodeTemplateName="lent")),
    "node/lab/own": (LENT + LAB, manifest("Node", "own", "lab", nodeTemplateName="lent")),
    "namespace/shop/prod-app": (PROD + SHOP, namespace("shop")),
    "imagenamespace/shop/images": (PROD + SHOP, manifest("ImageNamespace", "images", "shop")),
    "chartgroup/shop/charts": (PROD + SHOP, manifest("ChartGroup", "charts", "shop")),
}


def send(person, text, options):
    return post(person, text, **{name: value for name, value in options.items() if value != ""})


def apply(person, text, **options):
    answer = send(person, text, options)
    assert answer.status_code == 200, answer.content
    return answer.json()


def prune(person, text=KEPT, **options):
    """Returns the action for each pruned object's name."""
    pruned = apply(person, text, **{"set": "s", "prune": True, **options})["pruned"]
    return {each["object"]["metadata"]["name"]: each["action"] for each in pruned}


def refusal(person, text=KEPT, status=400, **options):
    before = living()
    answer = send(person, text, {"set": "s", "prune": True, **options})
    assert (answer.status_code, living()) == (status, before), answer.content
    return " ".join(each["message"] for each in answer.json()["errors"])


def living():
    return {row.pk for kind in kinds.by_plural().values() for row in kind.model.objects.filter(deleted_at=None)}


def maps():
    return set(ConfigMap.objects.values_list("name", flat=True))


def test_only_what_the_same_set_made_is_pruned(world):
    apply(world.admin, manifest("ConfigMap", "by-hand"))
    apply(world.admin, B, set="other")
    apply(world.stranger, manifest("ConfigMap", "theirs"), set="s")
    [warning] = apply(world.admin, KEPT + A + manifest("ConfigMap", "by-hand"), set="s")["warnings"]
    assert "did not make this" in warning["message"]
    assert "pruned" not in apply(world.admin, KEPT, set="s") and "a" in maps()
    assert (prune(world.admin), prune(world.admin)) == ({"a": "delete"}, {})
    assert maps() == {"kept", "b", "by-hand", "theirs"}


def test_a_later_object_of_the_same_name_is_not_the_set_s(world):
    apply(world.admin, KEPT + A, set="s")
    world.admin.api("DELETE", "configmaps/a/")
    apply(world.admin, A)
    assert (prune(world.admin), maps()) == ({}, {"kept", "a"})


def test_another_set_s_object_moves_only_when_it_is_adopted(world):
    apply(world.admin, A + B, set="other")
    assert "belongs to the set 'other'" in refusal(world.admin, KEPT + A)
    apply(world.admin, KEPT + A, set="s", adopt=True)
    assert (prune(world.admin, B, set="other"), prune(world.admin)) == ({}, {"a": "delete"})


def test_a_dry_run_lists_it_and_the_apply_is_held_to_that_list(world):
    apply(world.admin, KEPT + A, set="s")
    listed = apply(world.admin, KEPT, set="s", prune=True, dryRun=True)
    assert (len(listed["pruned"]), maps()) == (1, {"kept", "a"})
    apply(world.admin, B, set="s")
    assert "has changed since it was listed" in refusal(world.admin, status=409, pruneDigest=listed["pruneDigest"])


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n---\n", "[]", "{apiVersion: v1, kind: List, items: []}"])
def test_an_empty_file_prunes_nothing(world, text):
    apply(world.admin, A, set="s")
    assert "no object" in refusal(world.admin, text)


def test_a_file_with_a_fault_prunes_nothing(world):
    apply(world.admin, KEPT + A, set="s")
    assert "ConfigMap" in refusal(world.admin, KEPT + A.replace("ConfigMap", "ConfigMpa"))


@pytest.mark.parametrize("reference", PROTECTED)
def test_machines_and_data_go_only_when_that_is_allowed_outright(world, reference):
    needed, document = PROTECTED[reference]
    apply(world.admin, KEPT + needed + document, set="s")
    for allowed in ("", "project", f"{reference}-2"):
        assert f"allow deleting {reference} " in refusal(world.admin, KEPT + needed, allowDelete=allowed)
    for options in ({"allowDelete": reference.partition("/")[0], "dryRun": True}, {"allowDelete": reference}):
        assert prune(world.admin, KEPT + needed, **options) == {reference.rpartition("/")[2]: "delete"}


@pytest.mark.parametrize("is_member", [True, False])
@pytest.mark.parametrize(
    ("reference", "document"),
    [
        ("namespace/web/prod-app", namespace("web")),
        ("imagenamespace/web/images", manifest("ImageNamespace", "images", "web")),
        ("chartgroup/web/charts", manifest("ChartGroup", "charts", "web")),
    ],
    ids=["namespace", "images", "charts"],
)
def test_they_do_not_go_through_a_parent_either(world, reference, document, is_member):
    apply(world.admin, PROD + SHOP + WEB, set="s")
    apply(world.admin, document, set="s" if is_member else "")
    assert f"{reference} along with project/shop" in refusal(world.admin, PROD, allowDelete="projects")
    assert prune(world.admin, PROD, allowDelete=reference)["shop"] == "delete"


def test_a_parent_does_not_take_what_somebody_else_put_in_it(world):
    apply(world.admin, PROD + SHOP, set="s")
    apply(world.admin, WEB)
    assert "project/web along with project/shop. The set did not make it." in refusal(world.admin, PROD)


def test_a_parent_stays_while_the_file_has_its_part(world):
    apply(world.admin, PROD + SHOP + WEB, set="s")
    assert "The file still has project/web, but not project/shop." in refusal(world.admin, PROD + WEB)


def test_allowing_a_cluster_does_not_allow_the_teams_namespaces_on_it(world):
    apply(world.admin, KEPT + PROD, set="s")
    apply(world.admin, SHOP + namespace("shop"))
    assert "Cannot prune cluster/prod" in refusal(world.admin, status=409, allowDelete="cluster/prod")


def test_a_tenant_does_not_take_its_clusters(world):
    apply(world.root, KEPT + manifest("Tenant", "new"), set="s")
    apply(world.root, PROD, tenant="new")
    assert "Cannot prune tenant/new" in refusal(world.root, status=409, allowDelete="tenant")
    assert Tenant.objects.filter(name="new").exists()


def test_allowing_a_cluster_allows_its_pools_and_nodes_and_what_they_use_goes_later(world):
    apply(world.admin, KEPT + LENT + LAB, set="s")
    reconcile_due(NodePool)
    assert "cluster/lab" in refusal(world.admin, allowDelete="nodepools,nodes")
    assert prune(world.admin, allowDelete="cluster/lab") == {"all": "delete", "lab": "delete", "lent": "defer"}
    assert Cluster.objects.get().deleted_at and prune(world.admin) == {"lent": "defer"}


def test_the_pools_that_a_template_gave_are_not_the_set_s(world):
    add_template(world)
    cluster = manifest("Cluster", "mine", template=use())
    apply(world.admin, cluster + manifest("NodePool", "web", "mine"), set="s")
    assert prune(world.admin, cluster, allowDelete="nodepools") == {}


@pytest.mark.parametrize("listed", ["", manifest("NodePool", "web", "mine")])
def test_a_pool_that_a_new_revision_lacks_is_pruned_only_with_consent(world, listed):
    add_template(world)
    apply(world.admin, manifest("Cluster", "mine", template=use()) + listed, set="s")
    moved = manifest("ClusterTemplate", "small", nodePools={"control": CONTROL}, variables=[])
    moved += manifest("Cluster", "mine", template={**use(), "revision": 2})
    assert "would delete nodepool/mine/web" in refusal(world.admin, moved)
    assert "would delete nodepool/mine/web" in refusal(world.admin, moved, allowDelete="nodepool/mine/control")
    preview = apply(world.admin, moved, set="s", prune=True, dryRun=True, allowDelete="nodepool/mine/web")
    assert [each["object"]["metadata"]["name"] for each in preview["pruned"]] == ["web"]
    assert prune(world.admin, moved, allowDelete="nodepools", pruneDigest=preview["pruneDigest"]) == {"web": "delete"}
    assert list(NodePool.objects.filter(deleted_at=None).values_list("name", flat=True)) == ["control"]
    assert prune(world.admin, moved) == {}


def test_a_set_gives_no_right_to_delete(world):
    apply(world.admin, manifest("Project", "a", viewers=["mel"]) + manifest("Project", "b", viewers=["mel"]), set="s")
    assert "Cannot prune project/b" in refusal(world.member, manifest("Project", "a"), status=403)
    assert "cannot adopt it" in refusal(world.member, manifest("Project", "a"), set="mine", adopt=True)


def test_a_set_with_objects_that_you_cannot_see_is_not_yours_to_use(world):
    apply(world.admin, manifest("Project", "a", owners=["mel"]) + manifest("Project", "hidden"), set="s")
    message = refusal(world.member, manifest("Project", "a"))
    assert ("objects that you cannot see" in message, "hidden" in message) == (True, False)


def test_an_owner_prunes_below_their_own_project(world):
    apply(world.admin, manifest("Project", "top", owners=["mel"]))
    one, two = (manifest("Project", name, parentProjectName="top") for name in ("one", "two"))
    apply(world.member, one + two, set="s")
    assert prune(world.member, one) == {"two": "delete"} and Project.objects.get(name="two").deleted_at


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"set": ""}, "need the name of a set"),
        ({"set": "My Set"}, "lower-case letters"),
        ({"prune": False, "allowDelete": "clusters"}, "only for pruning"),
        ({"allowDelete": "clustr/a"}, "Did you mean 'cluster'?"),
        ({"allowDelete": "cluster/"}, "Write cluster/NAME"),
        ({"allowDelete": "node/a"}, "Write node/CLUSTER/NAME"),
    ],
)
def test_an_option_that_makes_no_sense_is_refused(world, options, message):
    assert message in refusal(world.admin, **options)
