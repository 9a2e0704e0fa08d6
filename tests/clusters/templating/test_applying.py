"""Clusters that come from a template."""

import re

import pytest

from clusters.models import Cluster, ClusterTemplate
from nodes.models import AddOn, EtcdCluster, NodePool
from tests.console.site.apply.helpers import by_api, manifest
from tests.support.forms import inputs, submit
from tests.support.templates import CONTROL, SMALL, add_template, use
from tests.support.world import errors, kubeconfig_text, reconcile_due

pytestmark = pytest.mark.slow
TEMPLATE, MINE = "clustertemplates/small/", "clusters/mine/"
BOUND = "The template 'small' decides this. Change the cluster's variables, or the template."


@pytest.fixture
def creator(world):
    assert add_template(world, creators=["mel"], addOns={"metallb": {"preset": "metallb"}}).status_code == 201
    return world.member


def pools():
    return dict(NodePool.objects.filter(deleted_at=None).values_list("name", "quantity"))


def extra_args(person):
    return person.get(MINE)["spec"]["rkeConfig"]["services"]["kubeAPI"].get("extraArgs")


def differences(person):
    return {item["path"]: (item["template"], item["cluster"]) for item in person.get(f"{MINE}differences/")["items"]}


def test_a_creator_makes_a_cluster_with_its_pools_and_owns_it(world, creator):
    spec = creator.create("clusters/", "mine", template=use(Workers="3", verbosity=4))["spec"]
    assert spec["template"] == {"name": "small", "revision": 1, "variables": {"workers": 3, "verbosity": "4"}}
    assert (spec["owners"], pools(), extra_args(creator)) == (["mel"], {"control": 1, "web": 3}, {"v": "4"})
    assert (AddOn.objects.get().trusted, differences(creator)) == (False, {})
    assert {entry["spec"]["userName"] for entry in world.admin.get("audit/?kind=NodePool")["items"]} == {"mel"}


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({"template": use(workers=6)}, {"spec.template.variables.workers": "Enter at most 5."}),
        ({"template": use(verbosity=9)}, {"spec.template.variables.verbosity": "Choose from 1, 4."}),
        (
            {"template": use(worker=1)},
            {"spec.template.variables.worker": "The template has no such variable. Did you mean 'workers'?"},
        ),
        ({"template": use("big")}, {"spec.template.name": "There is no cluster template named 'big'."}),
        ({"template": {"revision": 1}}, {"spec.template.name": "This field is required."}),
        ({"template": use(), "rkeConfig": {"networkPlugin": "none"}}, {"spec.rkeConfig": BOUND}),
        ({"template": use(), "owners": ["nobody"]}, {"spec.owners": "There is no user named 'nobody'."}),
    ],
)
def test_a_creator_stays_within_the_variables(creator, spec, problem):
    assert (errors(creator.try_create("clusters/", "mine", **spec)), Cluster.objects.count()) == (problem, 0)


def test_a_creator_makes_no_other_cluster_and_no_more_than_the_limit(world, creator):
    add_template(world, "other")
    assert creator.try_create("clusters/", "a", rkeConfig={}).status_code == 403
    assert creator.try_create("clusters/", "a", importedConfig={"kubeconfig": kubeconfig_text()}).status_code == 403
    assert creator.try_create("clusters/", "a", template=use("other")).status_code == 400
    creator.create("clusters/", "mine", template=use())
    creator.patch(MINE, owners=["ada"])
    second = creator.try_create("clusters/", "second", template=use())
    assert (second.status_code, "allows you 1 at a time" in second.json()["detail"]) == (409, True)


def test_an_owner_changes_only_what_the_variables_allow(creator):
    creator.create("clusters/", "mine", template=use())
    assert errors(creator.patch(MINE, rkeConfig={"renewCertificates": False})) == {"spec.rkeConfig": BOUND}
    assert errors(creator.patch(MINE, template=None)) == {"spec.template.name": BOUND}
    refusals = [
        creator.patch(f"{MINE}nodepools/web/", quantity=50),
        creator.try_create(f"{MINE}nodepools/", "more", nodeTemplateName="lent"),
        creator.api("DELETE", f"{MINE}nodepools/web/"),
        creator.patch(f"{MINE}addons/metallb/", values="a: b"),
        creator.api("DELETE", f"{MINE}addons/metallb/"),
    ]
    assert {(answer.status_code, answer.json()["detail"]) for answer in refusals} == {(409, BOUND)}
    assert submit(creator, f"/{MINE}edit/", description="Ours").status_code == 302
    assert creator.patch(MINE, template={"variables": {"workers": 4, "verbosity": "4"}}).status_code == 200
    assert (pools()["web"], extra_args(creator)) == (4, {"v": "4"})
    creator.patch(MINE, template={"variables": {"workers": None}})
    assert pools()["web"] == 2


def test_a_revision_changes_what_it_changed_and_keeps_other_edits(world, creator):
    creator.create("clusters/", "mine", template=use(workers=3, verbosity="4"))
    world.admin.patch(MINE, rkeConfig={"renewCertificates": False})
    world.admin.create(f"{MINE}nodepools/", "extra", nodeTemplateName="lent")
    new = {"nodePools": {"db": {"nodeTemplateName": "lent"}}, "addOns": {"metallb": None}}
    variables = world.admin.get(TEMPLATE)["spec"]["variables"][:1]
    cluster = {"rkeConfig": {"services": {"kubeAPI": {"extraArgs": {"v": None, "goaway-chance": "0.001"}}}}}
    assert world.admin.patch(TEMPLATE, cluster=cluster, variables=variables, **new).status_code == 200
    assert (creator.get(f"{MINE}differences/")["latestRevision"], "db" in pools()) == (2, False)
    moved = creator.patch(MINE, template={"revision": 2}).json()["spec"]["template"]
    assert (moved["variables"], extra_args(creator)) == ({"workers": 3}, {"goaway-chance": "0.001"})
    assert (pools(), bool(AddOn.objects.get().deleted_at)) == ({"control": 1, "web": 3, "extra": 1, "db": 1}, True)
    assert differences(creator) == {
        "nodePools.extra": ("", "(present)"),
        "cluster.rkeConfig.renewCertificates": ("true", "false"),
    }
    assert "Only an administrator" in errors(creator.patch(MINE, template={"revision": 1}))["spec.template.revision"]


def test_a_revision_that_cannot_be_applied_changes_nothing(world, creator):
    creator.create("clusters/", "mine", template=use())
    world.admin.create(f"{MINE}nodepools/", "db", nodeTemplateName="lent", quantity=7)
    world.admin.patch(TEMPLATE, nodePools={"web": {"quantity": 1}, "db": {"nodeTemplateName": "lent"}})
    assert "has its own node pool 'db'" in errors(world.admin.patch(MINE, template={"revision": 2}))["spec.template"]
    assert (Cluster.objects.get().template_revision, pools()) == (1, {"control": 1, "web": 2, "db": 7})


def test_a_tenant_that_requires_templates_binds_its_administrators_too(world, creator):
    world.admin.create("clusters/", "old", rkeConfig={})
    world.admin.create("platforms/", "default", requireTemplates=True)
    assert "from a template" in errors(world.admin.try_create("clusters/", "a", rkeConfig={}))["spec.template.name"]
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()})
    world.admin.create("clusters/", "mine", template=use())
    assert errors(world.admin.patch(MINE, rkeConfig={"renewCertificates": False})) == {"spec.rkeConfig": BOUND}
    assert world.admin.patch("clusters/old/", rkeConfig={"renewCertificates": False}).status_code == 200
    assert "Choose the template" in world.admin.pages.get("/clusters/_new/").text


def test_an_administrator_puts_a_cluster_under_a_template_and_takes_it_out(world, creator):
    world.admin.create("clusters/", "mine", rkeConfig={}, owners=["mel"])
    world.admin.create(f"{MINE}nodepools/", "web", nodeTemplateName="lent", quantity=1)
    assert "Only an administrator" in errors(creator.patch(MINE, template=use()))["spec.template.name"]
    assert world.admin.patch(MINE, template=use()).status_code == 200
    assert (pools(), differences(creator)) == ({"control": 1, "web": 2}, {})
    assert "in use by cluster mine" in world.admin.api("DELETE", TEMPLATE).json()["detail"]
    assert "template" not in world.admin.patch(MINE, template=None).json()["spec"]
    assert creator.patch(f"{MINE}nodepools/web/", quantity=9).status_code == 200


def test_a_superuser_lends_no_trust_to_an_administrators_template(world):
    add_template(world, addOns={"tool": {"manifestURL": "https://files.invalid/tool.yaml"}})
    world.root.patch(TEMPLATE, nodePools={"web": {"quantity": 1}})
    world.root.create("clusters/", "mine", template=use())
    assert not AddOn.objects.get().trusted


def test_a_file_makes_it_once_and_then_changes_its_variables(world, creator):
    text = "apiVersion: moorage.io/v1\nkind: Cluster\nmetadata: {name: mine}\nspec:\n  template:\n    name: small\n"
    assert [by_api(creator, text).actions["mine"] for _ in range(2)] == ["create", "unchanged"]
    text += "    variables: {workers: 1, renew: False}\n"
    assert [by_api(creator, text).actions["mine"] for _ in range(2)] == ["update", "unchanged"]
    assert (pools()["web"], creator.get(MINE)["spec"]["owners"]) == (1, ["mel"])
    assert set(by_api(world.admin, world.admin.api("GET", "tenants/default/export/").text).actions.values()) == {
        "unchanged"
    }


def test_the_pages_make_it_and_show_a_change_before_saving_it(creator):
    assert "/clustertemplates/small/use/" in creator.pages.get("/clusters/_new/").text
    wrong = submit(creator, f"/{TEMPLATE}use/", name="Not valid", variable_workers="9").context["form"].errors
    assert wrong == {"variable_workers": ["Enter at most 5."]}
    assert submit(creator, f"/{TEMPLATE}use/", name="mine", variable_workers="3")["Location"] == f"/{MINE}"
    assert Cluster.objects.get().template_variables == {"workers": 3}
    shown = submit(creator, f"/{MINE}variables/", variable_workers="1")
    assert "nodePools.web.quantity: 3 → 1" in shown.text and pools()["web"] == 3
    again = inputs(creator, f"/{MINE}variables/") | {"variable_workers": "1", "shown": shown.context["shown"]}
    assert (creator.pages.post(f"/{MINE}variables/", again).status_code, pools()["web"]) == (302, 1)


def test_the_page_names_the_machines_that_a_revision_removes_and_asks_first(world, creator):
    world.admin.patch(TEMPLATE, nodePools={"db": {"nodeTemplateName": "lent"}})
    creator.create("clusters/", "mine", template=use())
    reconcile_due(NodePool)
    world.admin.patch(TEMPLATE, nodePools={"db": None, "web": {"quantity": 1}}, addOns={"metallb": None})
    url = f"/{MINE}variables/?latest=true"
    asked = submit(creator, url)
    assert (
        "Saving removes the node web-2 and its machine; the node pool db; the node db-1 and its machine; "
        "the add-on metallb."
    ) in asked.text
    assert pools() == {"control": 1, "web": 2, "db": 1}
    box = asked.context["form"].visible_fields()[0]
    submit(creator, url, **{box.name: re.search(r'value="(\w+)"', str(box))[1]})
    assert pools() == {"control": 1, "web": 1}


def test_the_import_page_names_the_machines_that_a_new_revision_removes(world, creator):
    creator.create("clusters/", "mine", template=use())
    reconcile_due(NodePool)
    text = manifest("ClusterTemplate", "small", nodePools={"control": CONTROL}, variables=[])
    text += manifest("Cluster", "mine", template={"revision": 2})
    lost = world.admin.pages.post("/import/", {"text": text}).context["losses"]
    assert sorted(lost) == ["the node pool web", *(f"the node web-{number} and its machine" for number in (1, 2))]


def test_a_variable_sets_a_label_whose_key_has_dots(world):
    pool = {**CONTROL, "nodeLabels": {"example.com/team": "a"}}
    variables = [{"name": "team", "path": "nodePools.all.nodeLabels.example.com/team"}]
    assert add_template(world, nodePools={"all": pool}, variables=variables).status_code == 201
    world.admin.create("clusters/", "mine", template=use(team="b"))
    assert world.admin.get(f"{MINE}nodepools/all/")["spec"]["nodeLabels"] == {"example.com/team": "b"}


def test_an_export_restores_a_cluster_of_an_earlier_revision_as_it_is(world):
    add_template(world)
    world.admin.create("clusters/", "mine", template=use(verbosity="4"))
    world.admin.patch(TEMPLATE, nodePools={"db": {"nodeTemplateName": "lent"}}, variables=SMALL["variables"][:1])
    exported = world.admin.api("GET", "tenants/default/export/").text
    assert "# Left out: spec.template, since revision 1 of small is not the latest" in exported
    assert {action for _, action in by_api(world.admin, exported).items} == {"unchanged"}
    for model in (NodePool, EtcdCluster, Cluster, ClusterTemplate):
        model.objects.all().delete()
    assert by_api(world.admin, exported).errors == []
    assert (pools(), extra_args(world.admin)) == ({"control": 1, "web": 2}, {"v": "4"})


def test_a_put_of_the_document_that_made_it_changes_only_its_variables(creator):
    creator.create("clusters/", "mine", template=use(workers=3, verbosity="4"))
    spec = {"owners": [creator.user.name], "template": use(workers=4, verbosity="4")}
    answer = creator.api("PUT", MINE, {"metadata": {"name": "mine"}, "spec": spec})
    assert answer.status_code == 200, answer.text
    assert (pools()["web"], extra_args(creator)) == (4, {"v": "4"})
