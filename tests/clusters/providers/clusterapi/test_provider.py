"""The admission rules and the form of a Cluster API cluster. Nothing here connects to a cluster."""

import base64

import pytest
from django.db import connection

from clusters.models import Cluster
from clusters.providers.clusterapi.settings import ClusterApiConfig
from console.core.models import Event
from tests.support import forms
from tests.support.cluster_api_kinds import template, topology
from tests.support.world import errors, kubeconfig_text

ROUTE, AT = "clusters/shop/", "spec.clusterApiConfig."
URL = "https://templates.invalid/cluster-template.yaml"


@pytest.fixture(autouse=True)
def hub(world):
    world.admin.create("clusters/", "hub", importedConfig={"kubeconfig": kubeconfig_text()})


def try_create_shop(person, version="1.33.4", name="shop", **config):
    config = {"managementCluster": "hub", "deploymentManifest": template(), **config}
    return person.try_create("clusters/", name, kubernetesVersion=version, clusterApiConfig=config)


def stored():
    return ClusterApiConfig.of(Cluster.objects.get(name="shop"))


@pytest.mark.slow
def test_secrets_are_write_only_and_what_is_read_applies_again(world):
    manifest = template().replace("unset", "in-the-manifest")
    settings = {"deploymentManifest": manifest, "secretVariables": {"PASSWORD": "in-a-variable"}}
    created = try_create_shop(world.admin, "1.34", variables={"WORKER_MACHINE_COUNT": 2}, **settings)
    assert created.status_code == 201, created.text
    read = world.admin.get(ROUTE)
    assert read["spec"]["clusterApiConfig"] == {"managementCluster": "hub", "variables": {"WORKER_MACHINE_COUNT": "2"}}
    assert read["spec"]["kubernetesVersion"] == "1.34.3"
    assert world.admin.api("PUT", ROUTE, read).json()["metadata"] == read["metadata"]
    again = world.admin.patch(ROUTE, kubernetesVersion="1.34", clusterApiConfig=settings)
    assert again.json()["metadata"] == read["metadata"]
    assert forms.submit(world.admin, "/clusters/shop/edit/").status_code == 302
    assert world.admin.get(ROUTE)["metadata"] == read["metadata"]
    assert (stored().deployment_manifest, stored().secret_variables) == (manifest, {"PASSWORD": "in-a-variable"})

    with connection.cursor() as cursor:
        cursor.execute("SELECT c::text FROM clusters_cluster c")
        shown = [created.text, cursor.fetchall(), list(Event.objects.values())]
    pages = [f"/clusters/shop/{tab}" for tab in ("", "yaml/", "edit/", "delete/")]
    pages.append(f"/admin/clusters/cluster/{read['metadata']['uid']}/change/")
    shown += [world.admin.pages.get(page).text for page in pages]
    assert "in-the-manifest" not in str(shown) and "in-a-variable" not in str(shown)


def test_a_source_replaces_the_other_and_an_empty_value_removes_a_secret(world):
    try_create_shop(world.admin, secretVariables={"PASSWORD": "one", "IMAGE": "lab/two"})
    world.admin.patch(ROUTE, clusterApiConfig={"configurationEndpoint": URL, "secretVariables": {"IMAGE": ""}})
    assert (stored().deployment_manifest, stored().secret_variables) == ("", {"PASSWORD": "one"})
    assert AT + "deploymentManifest" in errors(
        world.admin.patch(ROUTE, clusterApiConfig={"configurationEndpoint": None})
    )


def test_a_rendered_manifest_in_base64_is_stored_with_its_dollar_signs(world):
    manifest = topology() + "# ${HOME%/}\n"
    assert (
        try_create_shop(world.admin, "", deploymentManifest=base64.b64encode(manifest.encode()).decode()).status_code
        == 201
    )
    assert stored().deployment_manifest == manifest


def edited(old, new):
    return {"deploymentManifest": template().replace(old, new, 1)}


@pytest.mark.parametrize(
    ("config", "field", "words"),
    [
        ({"managementCluster": None}, "managementCluster", "required"),
        ({"managementCluster": "nowhere"}, "managementCluster", "no cluster named"),
        ({"deploymentManifest": " "}, "deploymentManifest", "Give either"),
        ({"configurationEndpoint": URL}, "deploymentManifest", "Give either"),
        ({"configurationEndpoint": "file:///template.yaml"}, "configurationEndpoint", "https://"),
        ({"coreProviderVersion": "newest"}, "coreProviderVersion", "such as v1.11"),
        ({"coreProviderVerson": "v1.11"}, "coreProviderVerson", "coreProviderVersion"),
        ({"network": {"cni": "calico"}}, "network", "in the manifest"),
        ({"managementstrategy": "Pivoted"}, "managementstrategy", "Distinct"),
        ({"nodePools": [{"name": "a", "replicas": 1, "vmSize": "big"}]}, "nodePools.0.vmSize", "in the manifest"),
        ({"nodePools": [{"name": "md-0", "replicas": 1}]}, "nodePools.0.name", "It has shop-md-0"),
        ({"nodePools": [{"name": "shop-md-0", "replicas": -1}]}, "nodePools.0.replicas", "0"),
        ({"nodePools": [{"name": "a", "replicas": 1}] * 2}, "nodePools", "twice"),
        ({"variables": {"PASWORD": "x"}}, "variables", "Did you mean 'PASSWORD'"),
        ({"variables": {"KUBERNETES_VERSION": "v1.33.4"}}, "variables", "kubernetesVersion"),
        ({"variables": {"IMAGE": "a"}, "secretVariables": {"IMAGE": "b"}}, "secretVariables", "also among"),
        (edited("IMAGE:=lab/node", "IMAGE"), "variables", "needs IMAGE"),
        (edited("kind: Cluster", "kind: Other"), "deploymentManifest", "exactly one Cluster"),
        (edited("v1beta2", "v1alpha3"), "deploymentManifest", "v1beta1 or"),
        (edited("-control-plane", "-theirs"), "deploymentManifest", "must be in the manifest"),
        (edited("clusterName: ${CLUSTER_NAME}", "clusterName: theirs"), "deploymentManifest", "another cluster"),
        (edited("kind: Secret", "kind: Namespace"), "deploymentManifest", "Take it out"),
        (edited("${CLUSTER_NAME}-login", "a/b"), "deploymentManifest", "valid metadata.name"),
        ({"deploymentManifest": "- 1"}, "deploymentManifest", "valid apiVersion"),
    ],
)
def test_each_mistake_is_refused_at_its_field(world, config, field, words):
    assert words in errors(try_create_shop(world.admin, **config))[AT + field]


@pytest.mark.parametrize(("version", "words"), [("", "needs a Kubernetes version"), ("1.99", "in full")])
def test_a_template_needs_a_version_in_full(world, version, words):
    assert words in errors(try_create_shop(world.admin, version))["spec.kubernetesVersion"]


def test_a_management_cluster_must_be_in_the_same_tenant(world):
    assert "no cluster named 'hub'" in errors(try_create_shop(world.stranger))[AT + "managementCluster"]
    config = {"managementCluster": "hub", "configurationEndpoint": URL}
    across = world.root.try_create("clusters/", "shop", tenantID="other", clusterApiConfig=config)
    assert "no cluster named 'hub'" in errors(across)[AT + "managementCluster"]


def test_a_management_cluster_in_use_cannot_be_deleted(world):
    try_create_shop(world.admin)
    assert "cluster shop" in world.admin.api("DELETE", "clusters/hub/").json()["detail"]


def test_management_clusters_cannot_form_a_cycle(world):
    try_create_shop(world.admin)
    try_create_shop(world.admin, name="stall", managementCluster="shop")
    circle = world.admin.patch(ROUTE, clusterApiConfig={"managementCluster": "stall"})
    assert "by itself" in errors(circle)[AT + "managementCluster"]


@pytest.mark.slow
def test_only_a_superuser_uses_a_local_management_cluster_or_what_it_builds(world):
    world.local_cluster("lab")
    assert "only a superuser" in errors(try_create_shop(world.admin, managementCluster="lab"))[AT + "managementCluster"]
    assert 'value="lab"' not in world.admin.pages.get("/clusters/_new/?provider=clusterapi").text
    assert try_create_shop(world.root, managementCluster="lab").status_code == 201
    for method, route in (("PATCH", ROUTE), ("DELETE", ROUTE), ("POST", f"{ROUTE}kubeconfig/")):
        assert world.admin.api(method, route, {}).status_code == 403


@pytest.mark.slow
def test_the_form_creates_one_and_removes_a_secret_with_its_row(world):
    secrets = {"capi_secretVariables-key": ["PASSWORD", "IMAGE"], "capi_secretVariables-value": ["one", "lab/two"]}
    typed = {"name": "shop", "capi_deploymentManifest": template().replace("\n", "\r\n"), **secrets}
    page = "/clusters/_new/?provider=clusterapi"
    assert "needs a Kubernetes version" in forms.submit(world.admin, page, **typed).text
    assert forms.submit(world.admin, page, kubernetes_version="1.33.4", **typed).status_code == 302
    assert (stored().deployment_manifest, len(stored().secret_variables)) == (template(), 2)

    rows = {"capi_secretVariables-key": ["PASSWORD"], "capi_secretVariables-value": [""]}
    assert forms.submit(world.admin, "/clusters/shop/edit/", **rows).status_code == 302
    assert stored().secret_variables == {"PASSWORD": "one"}
    assert "capi_managementCluster" in forms.inputs(world.root, "/admin/clusters/cluster/add/?provider=clusterapi")
