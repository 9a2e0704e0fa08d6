"""What a template may say, and its revisions."""

import pytest

from clusters.models import Cluster
from console.core.models import Event
from tests.console.site.apply.helpers import by_api
from tests.support.forms import submit
from tests.support.templates import CONTROL, add_template
from tests.support.world import errors, kubeconfig_text

pytestmark = pytest.mark.slow
TEMPLATE = "clustertemplates/small/"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: b}\n"
LOGIN = {"url": "registry.invalid", "user": "u", "password": "p"}


def revision(world):
    return world.admin.get(TEMPLATE)["status"]["revision"]


def variable(**keys):
    return {"variables": [{"name": "v", "path": "nodePools.web.quantity", "type": "integer", "maximum": 5, **keys}]}


def test_checking_a_template_leaves_no_cluster_and_no_event_of_one(world):
    assert add_template(world).status_code == 201
    assert not Cluster.objects.exists() and not Event.objects.filter(subject_kind__in=("Cluster", "NodePool")).exists()


def test_only_a_change_of_content_makes_a_revision(world):
    add_template(world)
    world.admin.patch(TEMPLATE, description="Small", creators=["mel"])
    world.admin.patch(
        TEMPLATE, nodePools={"web": {"quantity": "2"}}, cluster={"rkeConfig": {"RenewCertificates": "true"}}
    )
    assert revision(world) == 1
    world.admin.patch(TEMPLATE, nodePools={"web": {"quantity": 3}})
    found = world.admin.get(f"{TEMPLATE}revisions/")["items"]
    quantities = [(each["number"], each["author"], each["content"]["nodePools"]["web"]["quantity"]) for each in found]
    assert quantities == [(2, "ada", 3), (1, "ada", 2)]
    assert "nodePools.web.quantity: 2 → 3" in world.admin.pages.get(f"/{TEMPLATE}revisions/").text


def test_its_export_and_its_form_change_nothing(world):
    add_template(world)
    exported = world.admin.api("GET", "tenants/default/export/").text
    assert set(by_api(world.admin, exported).actions.values()) == {"unchanged"}
    assert (submit(world.admin, f"/{TEMPLATE}edit/").status_code, revision(world)) == (302, 1)


@pytest.mark.parametrize(
    ("spec", "field", "words"),
    [
        ({"cluster": {}, "variables": []}, "spec.cluster", "exactly one of rkeConfig"),
        ({"cluster": {"rkeConfig": {"netwrkPlugin": "x"}}}, "spec.cluster.rkeConfig.netwrkPlugin", "networkPlugin"),
        ({"nodePools": {"a": {**CONTROL, "quantty": 1}}}, "spec.nodePools.a.quantty", "Did you mean 'quantity'?"),
        ({"nodePools": {"a": {"nodeTemplateName": "x"}}}, "spec.nodePools.a.nodeTemplateName", "no node template"),
        ({"cluster": {"rkeConfig": {}, "owners": ["mel"]}}, "spec.cluster.owners", "belongs to each cluster"),
        ({"cluster": {"importedConfig": {"kubeconfig": kubeconfig_text()}}}, "spec.cluster.importedConfig", "each"),
        ({"cluster": {"rkeConfig": {"privateRegistries": [LOGIN]}}}, "spec.cluster", "holds no secret"),
        ({"addOns": {"a": {"manifest": SECRET}}}, "spec.addOns.a", "holds no secret"),
        ({"addOns": {"a": {"preset": "metallb", "secretValues": "a: b"}}}, "spec.addOns.a", "holds no secret"),
        (variable(path="nodePools.web.quantiy"), "spec.variables.0.path", "Did you mean 'nodePools.web.quantity'?"),
        ({"variables": variable()["variables"] + variable(name="V")["variables"]}, "spec.variables.1.name", "earlier"),
        (
            variable(type="string", maximum=None, path="cluster.aksConfig.resourceGroup"),
            "spec.variables.0.choices",
            "List the values",
        ),
        (variable(maximum=None), "spec.variables.0.maximum", "a maximum, or choices"),
        (variable(maximum=1), "spec.variables.0.path", "Enter at most 1"),
        (variable(type="float"), "spec.variables.0.type", "'string', 'integer' or 'boolean'"),
        (
            variable(type="string", maximum=None, path="nodePools.web.nodeTemplateName"),
            "spec.variables.0.choices",
            "List the values",
        ),
    ],
)
def test_a_template_that_would_not_work_or_would_leak_is_refused(world, spec, field, words):
    assert words in errors(add_template(world, **spec))[field]


def test_a_template_of_local_hosts_is_a_superusers_alone(world):
    world.root.create("nodetemplates/", "here", driver="local")
    spec = {"cluster": {"rkeConfig": {}}, "nodePools": {"all": {**CONTROL, "nodeTemplateName": "here"}}}
    assert "superuser" in errors(world.admin.try_create("clustertemplates/", "demo", **spec))["spec.nodePools.all"]
    world.root.create("clustertemplates/", "demo", **spec)
    assert "superusers alone" in errors(world.root.patch("clustertemplates/demo/", creators=["mel"]))["spec.creators"]
    assert world.admin.patch("clustertemplates/demo/", description="Mine").status_code == 403
    assert world.admin.try_create("clusters/", "c", template={"name": "demo"}).status_code == 400
    world.root.create("clusters/", "c", template={"name": "demo"})
    assert Cluster.objects.get().superuser_only


def test_the_form_says_where_in_its_yaml_an_error_is(world):
    add_template(world)
    refused = submit(world.admin, f"/{TEMPLATE}edit/", node_pools="web:\r\n  nodeTemplateName: nope\r\n", variables="{")
    found = refused.context["form"].errors
    assert (
        found["node_pools"] == ["web.nodeTemplateName: There is no node template named 'nope'."] and found["variables"]
    )


def test_a_variables_type_may_have_any_letter_case(world):
    assert add_template(world, **variable(type="Integer")).json()["spec"]["variables"][0]["type"] == "integer"
