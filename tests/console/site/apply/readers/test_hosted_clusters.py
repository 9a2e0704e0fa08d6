"""Clusters that another system builds. No worker runs, so nothing connects to one."""

from nodes.models import CloudCredential
from tests.console.site.apply.helpers import assert_problems, by_api, by_command, manifest
from tests.support.cluster_api_kinds import template
from tests.support.gke import key_file
from tests.support.world import kubeconfig_text

GKE = """apiVersion: cluster.cattle.io/v1
kind: Cluster
metadata: {name: web}
spec:
  aksConfig: null
  gkeConfig:
    projectId: shop-123456
    zone: europe-west1-b
    credentialPath: key.json
    initialNodeCount: "2"
    initialClusterVersion: 1.30
    labels: {ssd: true}
    description: ""
    updateConfig: {}
"""


def test_only_the_command_reads_a_google_key_from_its_path(world, tmp_path):
    assert_problems(by_command(world.admin, GKE, tmp_path).errors, (9, "No such file"))
    (tmp_path / "key.json").write_text(key_file())
    assert any(line == 9 and "cloudCredentialName" in text for line, text in by_api(world.admin, GKE).errors)

    assert by_command(world.admin, GKE, tmp_path).actions == {"web": "create", "web-google": "create"}
    config = world.admin.get("clusters/web/")["spec"]["gkeConfig"]
    assert (config["initialNodeCount"], config["initialClusterVersion"]) == (2, "1.30")
    assert (config["labels"], CloudCredential.objects.get().clusters.get().name) == ({"ssd": "true"}, "web")
    assert set(by_command(world.admin, GKE, tmp_path).actions.values()) == {"unchanged"}
    exported = world.admin.api("GET", "tenants/default/export/").text
    assert "PRIVATE KEY" not in exported
    assert set(by_api(world.admin, exported).actions.values()) == {"unchanged"}


def test_a_cluster_may_come_before_its_management_cluster(world):
    config = {"managementCluster": "hub", "deploymentManifest": template(), "secretVariables": {"PASSWORD": "hush"}}
    text = manifest("Cluster", "shop", kubernetesVersion="1.34", clusterApiConfig=config)
    text += manifest("Cluster", "hub", importedConfig={"kubeconfig": kubeconfig_text()})
    assert by_api(world.admin, text).actions == {"shop": "create", "hub": "create"}
    exported = world.admin.api("GET", "clusters/shop/export/").text
    assert "spec.clusterApiConfig.deploymentManifest" in exported
    assert "spec.clusterApiConfig.secretVariables.PASSWORD" in exported and "hush" not in exported
    assert [by_api(world.admin, each).actions["shop"] for each in (text, exported)] == ["unchanged"] * 2
