"""What is refused on save, and the forms. Nothing here connects to a cloud."""

import json
import subprocess
import sys

import pytest

from clusters.models import Cluster
from tests.support.aks import CLIENT, Aks
from tests.support.forms import inputs, submit
from tests.support.gke import Gke, key_file
from tests.support.world import errors

GKE, AKS = Gke.place, {**Aks.place, "cloudCredentialName": "azure", "location": "westeurope"}
PRINCIPAL = {"tenantId": "shop.example", "clientId": CLIENT, "clientSecret": "s3cret~value"}
ELSEWHERE = "https://tokens.invalid/token"


@pytest.fixture
def admin(world):
    world.admin.create("cloudcredentials/", "key", driver="gke", config={"authEncodedJson": key_file()})
    world.admin.create("cloudcredentials/", "azure", driver="aks", config=PRINCIPAL)
    return world.admin


def test_a_google_key_must_be_a_service_accounts(world):
    for text, words in (
        (key_file(type="external_account"), "service_account"),
        (key_file(type="authorized_user"), "service_account"),
        (key_file(private_key="nonsense"), "not an RSA key"),
        (key_file(client_email=None), "client_email"),
        ("/home/me/key.json", "whole content"),
        ("[" * 10_000, "whole content"),
    ):
        refused = world.root.try_create("cloudcredentials/", "k", driver="gke", config={"authEncodedJson": text})
        assert words in errors(refused)["spec.config.authEncodedJson"]
        assert "PRIVATE KEY" not in refused.text


@pytest.mark.slow
def test_only_a_superuser_overrides_an_endpoint(world, admin):
    for number, (name, driver, config) in enumerate(
        (
            ("key", "gke", {"authEncodedJson": key_file(token_uri=ELSEWHERE)}),
            ("key", "gke", {"authEncodedJson": key_file(), "endpoint": ELSEWHERE}),
            ("key", "gke", {"authEncodedJson": key_file(), "tokenEndpoint": ELSEWHERE}),
            ("azure", "aks", {**PRINCIPAL, "endpoint": ELSEWHERE}),
            ("azure", "aks", {**PRINCIPAL, "tokenEndpoint": ELSEWHERE}),
        )
    ):
        assert admin.try_create("cloudcredentials/", "k", driver=driver, config=config).status_code == 403
        assert admin.patch(f"cloudcredentials/{name}/", config=config).status_code == 403
        shown = json.dumps(world.root.create("cloudcredentials/", f"k{number}", driver=driver, config=config))
        assert ELSEWHERE in shown and "PRIVATE KEY" not in shown and "s3cret" not in shown


@pytest.mark.slow
def test_wrong_settings_are_refused_at_their_field(admin):
    pool = {"name": "a"}
    for key, config, field, words in (
        ("gkeConfig", {"credentialPath": "/etc/key.json"}, "credentialPath", "opens no files"),
        ("gkeConfig", {"cloudCredentialName": "azure"}, "cloudCredentialName", "driver 'gke'"),
        ("gkeConfig", {"cloudCredentialName": "none"}, "cloudCredentialName", "none"),
        ("gkeConfig", {"projectId": "a/../b"}, "projectId", "project's ID"),
        ("gkeConfig", {"zone": None}, "zone", "required"),
        ("gkeConfig", {"clusterName": "a/b"}, "clusterName", "does not take this name"),
        ("gkeConfig", {"initialNodeCount": True}, "initialNodeCount", "whole number"),
        ("gkeConfig", {"labels": {"a b": "c"}}, "labels", "not a Kubernetes label"),
        ("gkeConfig", {"clusterIpv4Cidr": "10.0.0.1/8"}, "clusterIpv4Cidr", "10.0.0.0/8"),
        ("gkeConfig", {"attach": True, "initialNodeCount": 2}, "initialNodeCount", "only when a cluster is created"),
        ("gkeConfig", {"updateConfig": {"nodeCont": 2}}, "updateConfig.nodeCont", "nodeCount"),
        ("gkeConfig", {"updateConfig": {"masterVersion": "new"}}, "updateConfig.masterVersion", "such as 1.34"),
        (
            "gkeConfig",
            {"initialClusterVersion": "1.34", "updateConfig": {"nodeVersion": "1.33"}},
            "updateConfig.nodeVersion",
            "does not downgrade nodes",
        ),
        ("aksConfig", {"location": None}, "location", "required"),
        ("aksConfig", {"resourceGroup": ".."}, "resourceGroup", "no dot last"),
        ("aksConfig", {"nodePools": [pool, pool]}, "nodePools.1.name", "Another pool"),
        ("aksConfig", {"nodePools": [pool | {"count": 0}]}, "nodePools.0.count", "at least one"),
        ("aksConfig", {"nodePools": [pool | {"minCount": 1}]}, "nodePools.0.maxCount", "both bounds"),
        ("aksConfig", {"nodePools": [pool | {"mode": "User"}]}, "nodePools", "mode System"),
        ("aksConfig", {"podCidr": "10.0.0.0/8", "serviceCidr": "10.1.0.0/16"}, "serviceCidr", "overlaps"),
        ("aksConfig", {"dnsServiceIp": "10.0.0.10"}, "dnsServiceIp", "service range"),
    ):
        base = GKE if key == "gkeConfig" else AKS
        found = errors(admin.try_create("clusters/", "c", **{key: base | config}))
        assert words in found.get(f"spec.{key}.{field}", ""), (config, found)


def test_a_credential_path_is_refused_with_advice(admin):
    config = {"projectId": "shop-123", "zone": "us-east1", "credentialPath": "key.json"}
    assert (
        "./run apply" in errors(admin.try_create("clusters/", "c", gkeConfig=config))["spec.gkeConfig.credentialPath"]
    )


def test_a_credential_serves_only_its_tenant_and_stays_while_in_use(world, admin):
    assert "spec.gkeConfig.cloudCredentialName" in errors(world.stranger.try_create("clusters/", "c", gkeConfig=GKE))
    admin.create("clusters/", "c", gkeConfig=GKE)
    refused = admin.api("DELETE", "cloudcredentials/key/")
    assert refused.status_code == 409 and "cluster c" in refused.text
    assert errors(admin.try_create("nodetemplates/", "t", driver="gke", cloudCredentialName="key"))


@pytest.mark.parametrize(
    "spec",
    [
        {"gkeConfig": {**GKE, "ProjectID": "shop-1", "diskSizeGb": "50", "updateConfig": {"nodeCount": 0}}},
        {"gkeConfig": {**GKE, "attach": True, "labels": {"n": 1}, "updateConfig": {"masterVersion": "v1.34"}}},
        {"aksConfig": AKS, "kubernetesVersion": "v1.34"},
        {"aksConfig": {**AKS, "nodePools": [{"name": "A", "mode": "System"}, {"name": "b", "count": 0}]}},
    ],
)
def test_saving_again_changes_nothing_whether_as_typed_as_read_or_by_form(admin, spec):
    made = admin.create("clusters/", "c", **spec)
    for body in (made, {"metadata": {"name": "c"}, "spec": spec}):
        assert admin.api("PUT", "clusters/c/", body).json()["metadata"] == made["metadata"]
    assert submit(admin, "/clusters/c/edit/").status_code == 302
    assert admin.get("clusters/c/")["metadata"] == made["metadata"]


@pytest.mark.slow
def test_the_forms_fill_nested_settings_and_put_a_problem_at_its_input(admin):
    url, typed = "/clusters/_new/?provider=aks", {f"aks_config_{key}": value for key, value in AKS.items()}
    wrong = submit(admin, url, name="c", pool1_name="b", pool1_minCount="1", **typed)
    assert list(wrong.context["form"].errors) == ["pool1_maxCount"]
    assert submit(admin, url, name="c", pool0_name="a", pool1_name="b", pool1_count="2", **typed).status_code == 302
    assert submit(admin, "/clusters/c/edit/", pool0_remove="on", pool2_name="c").status_code == 302
    assert Cluster.objects.get().aks_config["nodePools"] == [{"name": "b", "count": 2}, {"name": "c"}]
    assert "Node pools" not in admin.pages.get("/clusters/c/").text
    assert "gke_config_credentialPath" not in inputs(admin, "/clusters/_new/?provider=gke")


@pytest.mark.slow
def test_the_admin_adds_and_edits_one(world, admin):
    typed = {f"gke_config_{key}": value for key, value in GKE.items()}
    url = "/admin/clusters/cluster/add/?provider=gke"
    answer = submit(world.root, url, name="c", tenant=world.tenant.pk, **typed)
    assert answer.status_code == 302, answer.context["adminform"].form.errors
    answer = submit(world.root, f"/admin/clusters/cluster/{Cluster.objects.get().pk}/change/", update_nodeCount="4")
    assert answer.status_code == 302, answer.context["adminform"].form.errors
    assert Cluster.objects.get().gke_config == {**GKE, "updateConfig": {"nodeCount": 4}}


@pytest.mark.lab
def test_no_sdk_is_imported_until_it_is_used():
    code = "import django, sys; django.setup(); import console.urls; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "nodes.hosted.gke.api" in loaded
    assert [name for name in loaded if name.startswith(("azure.", "google.", "grpc"))] == []
