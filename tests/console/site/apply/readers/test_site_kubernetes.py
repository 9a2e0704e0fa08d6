"""A site's Kubernetes document."""

import base64
import json
import re

import pytest

from clusters.models import Cluster
from console.core.formats import yaml
from console.core.values.secrets import unpack
from nodes.models import NodeTemplate
from tests.console.site.apply.helpers import assert_problems, by_api, post, sample
from tests.support.cluster_api_kinds import template
from tests.support.world import errors, kubeconfig_text

FILE = sample("site-kubernetes.yaml")
KEY = re.search(r"ssh-ed25519 \S+", FILE)[0]
SHOP = "clusters/shop/"
CONTROL, WORKERS = {"nodeType": "ControlPlane"}, {"nodeType": "LinuxWorker"}


@pytest.fixture(autouse=True)
def north(world):
    world.admin.create("locations/", "north")


def document(*pools, top=None, compute=None, **properties):
    compute = {"nodePools": list(pools or (CONTROL, WORKERS)), **(compute or {})}
    head = {"apiVersion": "moorage.io/site-v1", "kind": "Kubernetes", "name": "shop", **(top or {})}
    return yaml.dump({**head, "properties": {"compute": compute, **properties}})


def specs(world, route):
    return {each["metadata"]["name"]: each["spec"] for each in world.admin.get(route)["items"]}


@pytest.mark.slow
def test_every_field_takes_effect_and_a_second_apply_changes_nothing(world, way):
    first = way(world.admin, FILE)
    assert (first.warnings, set(first.actions.values())) == ([], {"create"})
    cluster = world.admin.get(SHOP)
    config = cluster["spec"]["rkeConfig"]
    assert cluster["metadata"]["labels"] == {"team": "web", "moorage.io/location": "north"}
    assert cluster["metadata"]["annotations"] == {"owner": "Ada Lovelace"}
    assert cluster["spec"]["kubernetesVersion"].startswith("1.33.")
    assert config["services"]["kubeController"]["clusterCIDR"] == "10.244.0.0/16"
    assert config["services"]["kubeAPI"]["serviceClusterIPRange"] == "10.96.0.0/16"
    assert [config[key] for key in ("networkPlugin", "controlPlaneCidr", "loadBalancerVip")] == [
        *("flannel", "192.0.2.0/24", "192.0.2.200")
    ]
    assert Cluster.objects.get().registry_logins == {"registry.example.org": ("puller", "hush ${hush}")}

    roles = ("etcd", "controlPlane", "worker", "loadBalancer")
    assert {
        name: ([role for role in roles if pool[role]], pool["quantity"], pool["nodeTemplateName"])
        for name, pool in specs(world, f"{SHOP}nodepools/").items()
    } == {
        "control": (["etcd", "controlPlane"], 3, "shop-control"),
        "worker": (["worker"], 4, "shop-worker"),
        "balancer": (["loadBalancer"], 2, "shop-balancer"),
    }
    made = specs(world, "nodetemplates/")["shop-worker"]
    assert (made["driver"], made["dockerVersion"]) == ("inventory", "1.6")
    assert (made["config"]["location"], made["config"]["authorizedKey"]) == ("north", KEY)
    assert made["config"]["tags"] == {"virtualNetwork": "floor", "vmSize": "large", "imageReference": "debian-12"}
    add_ons = specs(world, f"{SHOP}addons/")
    assert sorted(add_ons) == ["deployment-manifest", "flannel", "local-storage"]
    assert "name: greeting" in add_ons["deployment-manifest"]["manifest"]

    assert set(way(world.admin, FILE).actions.values()) == {"unchanged"}


@pytest.mark.slow
def test_other_spellings_are_the_same_cluster(world):
    by_api(world.admin, FILE)
    [data] = yaml.load_all(FILE, "")
    plain = json.dumps("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: greeting}\n")
    for text in (
        re.sub(r"(?m)^[ -]*\{?\w+:", lambda key: key[0].upper(), FILE),
        FILE.replace("pidCidr", "podCIDR").replace("LinuxWorker", "linuxworker"),
        FILE.replace("name: shop", "metadata: {name: shop}").replace("north", "North"),
        re.sub(r"YXBp\S+", lambda _: plain, FILE),
        json.dumps(data),
    ):
        assert set(by_api(world.admin, text).actions.values()) == {"unchanged"}, text


@pytest.mark.slow
def test_a_change_keeps_other_settings_and_pools_that_are_not_in_the_file(world):
    by_api(world.admin, FILE)
    world.admin.patch(SHOP, rkeConfig={"upgradeStrategy": {"maxUnavailable": "2"}})
    changed = re.sub(r".*(LoadBalancer|loadBalancerVip).*\n", "", FILE.replace("replicas: 4", "replicas: 5"))
    outcome = by_api(world.admin, changed)
    assert [name for name, action in outcome.items if action != "unchanged"] == ["worker"]
    assert_problems(outcome.warnings, (20, "The pool 'balancer' is not in the file, and stays"))
    assert Cluster.objects.get().rke.strategy.max_unavailable == "2"


@pytest.mark.parametrize(
    ("old", "new", "field", "line", "words"),
    [
        ("name: shop", "name: ''", "name", 1, "required"),
        ("location: north", "location: south", "location", 4, "no location"),
        ("location: north", "version: '1.34'", "version", 4, "properties.cluster.version"),
        ("v1.33", "1.20", "properties.cluster.version", 7, "1.20"),
        ("Flannel", "weave", "properties.network.cni", 9, "not supported"),
        ("pidCidr: 10.244.0.0", "PodCIDR: 10.244.0.1", "properties.network.PodCIDR", 10, "Did you mean"),
        ("10.96.0.0/16", "10.244.0.0/20", "properties.network.clusterCidr", 11, "overlaps the pod range"),
        ("192.0.2.200", "192.0.3.200", "properties.network.loadBalancerVip", 14, "outside the control plane"),
        ("    loadBalancerVip: 192.0.2.200\n", "", "properties.network.loadBalancerVip", 8, "virtual address"),
        ("local-storage", "vhd", "properties.storage.csi", 16, "no driver 'vhd'"),
        ("containerd://1.6", "docker", "properties.compute.cri", 18, "Hosts run containerd"),
        ("ssh-ed25519 AAAA", "ssh-ed25519 ", "properties.compute.ssh.publicKey.keyData", 20, "public key"),
        ("replicas: 3", "replicas: three", "properties.compute.nodePools.0.replicas", 22, "whole number"),
        ("replicas: 3", "replica: 3", "properties.compute.nodePools.0.replica", 22, "Did you mean 'replicas'"),
        ("ControlPlane,", "LinuxWorker,", "properties.compute.nodePools", 21, "type ControlPlane"),
        ("LinuxWorker", "WindowsWorker", "properties.compute.nodePools.1.nodeType", 23, "Cluster API"),
        ("LinuxWorker", "Worker", "properties.compute.nodePools.1.nodeType", 23, "not a type of node"),
        (', password: "hush ${hush}"', "", "properties.containerregistry.password", 25, "required"),
        ("Distinct", "Separate", "properties.managementstrategy", 26, "Distinct or Pivoted"),
        ("Cg==", "C", "properties.deploymentManifest", 27, "cut short"),
        ("  storage: {csi:", "  csi: {csi:", "properties.csi", 16, "under `properties.storage`"),
    ],
)
@pytest.mark.slow
def test_an_error_has_the_files_own_field_and_line(world, old, new, field, line, words):
    answer = post(world.admin, FILE.replace(old, new)).json()
    assert (field, line) in [(each["field"], each["line"]) for each in answer["errors"] if words in each["message"]], (
        answer
    )
    assert not (Cluster.objects.exists() or NodeTemplate.objects.exists())


@pytest.mark.slow
def test_pivoted_takes_a_passphrase_that_is_not_shown(world):
    assert "properties.recoveryPassphrase" in errors(post(world.root, document(managementstrategy="pivoted")))
    text = document(managementstrategy="pivoted", recoveryPassphrase="twelve letters or more")
    assert "twelve letters" not in post(world.root, text).text
    assert Cluster.objects.get().management_strategy == "Pivoted"
    assert by_api(world.root, text).actions["shop"] == "unchanged"


@pytest.mark.slow
def test_a_group_must_be_in_the_location(world):
    world.admin.create("locations/", "south")
    world.admin.create("groups/", "retail", location="south")
    refused = errors(post(world.admin, document(top={"group": "retail", "location": "north"})))
    assert refused == {"location": "The group 'retail' is in the location 'south'."}
    by_api(world.admin, document(top={"group": "retail"}))
    assert world.admin.get(SHOP)["spec"]["groupName"] == "retail"


@pytest.mark.parametrize(
    ("csi", "source"),
    [
        ("https://csi.invalid/driver.yaml", {"manifestURL": "https://csi.invalid/driver.yaml"}),
        ("https://csi.invalid/driver-1.0.tgz", {"chart": "https://csi.invalid/driver-1.0.tgz"}),
        ("oci://csi.invalid:5000/driver:1.2.3", {"chart": "oci://csi.invalid:5000/driver", "version": "1.2.3"}),
    ],
)
def test_any_storage_driver_can_be_named_by_its_source(world, csi, source):
    assert by_api(world.admin, document(storage={"csi": csi})).actions["csi"] == "create"
    assert source.items() <= specs(world, f"{SHOP}addons/")["csi"].items()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("driver", "credential", "typed", "settings"),
    [
        (
            "hetzner",
            {"apiToken": "t"},
            ("hel1", "10.8.0.0/16", "debian-12", "cx33"),
            ("serverLocation", "networkRange", "image", "serverType"),
        ),
        (
            "amazonec2",
            {"accessKey": "a", "secretKey": "s"},
            ("eu-west-1", "subnet-0123456789abcdef0", "ami-0123456789abcdef0", "m5.large"),
            ("region", "subnetId", "ami", "instanceType"),
        ),
    ],
)
def test_a_cloud_template_is_copied_with_the_files_changes(world, driver, credential, typed, settings):
    world.admin.create("cloudcredentials/", "key", driver=driver, config=credential)
    base = {"driver": driver, "cloudCredentialName": "key", "config": {"openPort": ["443"]}}
    world.admin.create("nodetemplates/", "base", **base, engineEnv={"A": "b"})
    location, network, image, size = typed
    text = document(
        CONTROL,
        WORKERS | {"vmSize": size, "imageReference": image},
        top={"location": location},
        network={"virtualNetwork": network},
        compute={"nodeTemplate": "base", "ssh": {"publicKey": {"keyData": KEY}}},
    )
    assert by_api(world.admin, text).actions["shop-worker"] == "create"
    made = specs(world, "nodetemplates/")["shop-worker"]
    assert tuple(made["config"][key] for key in settings) == typed
    assert (made["config"]["authorizedKey"], made["config"]["openPort"]) == (KEY, ["443/tcp"])
    assert (made["cloudCredentialName"], made["engineEnv"]) == ("key", {"A": "b"})
    assert set(by_api(world.admin, text).actions.values()) == {"unchanged"}
    assert "properties.compute.nodePools.1.vmSize" in errors(post(world.admin, text.replace(size, "very large")))


@pytest.mark.slow
def test_a_named_template_is_the_tenants_own_and_no_other_is_written_over(world):
    world.stranger.create("nodetemplates/", "theirs", driver="inventory")
    text = document(CONTROL | {"vmSize": "small"}, compute={"nodeTemplate": "theirs"})
    assert "no node template" in errors(post(world.admin, text))["properties.compute.nodeTemplate"]

    world.root.create("nodetemplates/", "shop-control", driver="local")
    assert "is not this file's" in errors(post(world.root, document(CONTROL)))["properties.compute.nodePools.0"]
    sized = document(CONTROL | {"vmSize": "small", "name": "first"}, compute={"nodeTemplate": "shop-control"})
    assert "has no such setting" in errors(post(world.root, sized))["properties.compute.nodePools.0.vmSize"]
    as_it_is = by_api(world.root, document(compute={"nodeTemplate": "shop-control"}))
    assert sorted(as_it_is.actions) == ["control", "shop", "worker"]


def test_a_superuser_who_applies_the_file_does_not_vouch_for_anothers_template(world):
    world.admin.create("nodetemplates/", "base", driver="inventory", engineInstallURL="https://get.invalid/runtime")
    by_api(world.root, document(CONTROL | {"vmSize": "small", "nodeTemplate": "base"}, WORKERS))
    made = NodeTemplate.objects.filter(name__startswith="shop-")
    assert dict(made.values_list("name", "trusted")) == {"shop-control": False, "shop-worker": True}


@pytest.mark.slow
def test_cluster_api_takes_the_manifest_and_the_fields_that_it_has_variables_for(world):
    world.admin.create("clusters/", "hub", importedConfig={"kubeconfig": kubeconfig_text()})
    manifest = template().replace("NETWORKS:=", "POD_CIDR:=").replace("PASSWORD", "REGISTRY_PASSWORD")
    pins = {"coreProviderVersion": "v1.11", "infrastructureProviderVersion": "v0.3.1"}

    def text(strategy="Distinct", **more):
        return document(
            CONTROL | {"replicas": 3},
            {"nodeType": "WindowsWorker", "name": "shop-md-0", "replicas": 2},
            cluster={"version": "1.34"},
            network={"pidCidr": "10.244.0.0/16", "cni": "calico"},
            containerregistry={"password": "hush"},
            clusterapi={**pins, **more},
            managementstrategy=strategy,
            deploymentManifest=base64.b64encode(manifest.encode()).decode(),
        )

    assert "Name the cluster" in str(post(world.admin, text()).json()["errors"])
    assert "properties.managementstrategy" in errors(post(world.admin, text("Pivoted", managementCluster="hub")))
    outcome = by_api(world.admin, text(managementCluster="hub"))
    assert outcome.actions == {"shop": "create"}
    assert [message for _, message in outcome.warnings] == ["This has no effect: the manifest has no ${CNI}."]
    assert world.admin.get(SHOP)["spec"]["clusterApiConfig"] == {
        **pins,
        "managementCluster": "hub",
        "variables": {"POD_CIDR": "10.244.0.0/16", "CONTROL_PLANE_MACHINE_COUNT": "3"},
        "nodePools": [{"name": "shop-md-0", "replicas": 2}],
    }
    secrets = unpack(Cluster.objects.get(name="shop").hosted_secrets)
    assert secrets == {"deploymentManifest": manifest, "secretVariables": {"REGISTRY_PASSWORD": "hush"}}
    assert by_api(world.admin, text(managementCluster="hub")).actions == {"shop": "unchanged"}


def test_cluster_api_takes_a_template_by_its_address(world):
    world.admin.create("clusters/", "hub", importedConfig={"kubeconfig": kubeconfig_text()})
    config = {"managementCluster": "hub", "configurationEndpoint": "https://templates.invalid/t.yaml"}
    outcome = by_api(world.admin, document(WORKERS | {"replicas": 4, "vmSize": "big"}, clusterapi=config))
    assert len(outcome.warnings) == 1 and "`variables`" in outcome.warnings[0][1]
    assert world.admin.get(SHOP)["spec"]["clusterApiConfig"] == config | {"variables": {"WORKER_MACHINE_COUNT": "4"}}
