"""Add-ons, installed by real helm on a real API server."""

import json

import pytest

from clusters.helm import charts
from clusters.helm.installed import normalize_text
from clusters.kube import kubeconfig
from console.core.resource import status
from nodes.models import AddOn
from nodes.values.addons import manifests
from tests.support import oci
from tests.support.built import built
from tests.support.mirror import Mirror
from tests.support.world import conditions, errors, reconcile_due

ADD_ONS = "clusters/c/addons/"
MANIFEST = """---
# A comment alone.
---
apiVersion: example.org/v1
kind: Boat
metadata: {name: dinghy}
length: 3
--- # its definition comes second
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: boats.example.org}
spec:
  group: example.org
  scope: Namespaced
  names: {kind: Boat, plural: boats}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""
NOTE = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: note}\ndata: {text: '{{ not a template }}'}\n"


@pytest.fixture
def kubectl(world, api_server):
    connection = kubeconfig.read(api_server.kubeconfig())[1].model_copy(update={"trusted": True})
    status.write(built(world, workers=0), **connection.columns())
    return api_server.kubectl


def reconciled(world, name):
    reconcile_due(AddOn)
    return world.root.get(f"{ADD_ONS}{name}/")


def test_a_manifest_is_read_however_it_was_saved():
    clean = manifests.split(MANIFEST)
    assert [each.kind for each in clean] == ["Boat", "CustomResourceDefinition"]
    for saved in ("\ufeff" + MANIFEST.replace("\n", "\r\n"), MANIFEST.replace("\n", "\r")):
        assert manifests.split(normalize_text(saved)) == clean


@pytest.mark.parametrize(
    ("spec", "field", "words"),
    [
        ({}, "chart", "Give one of"),
        ({"preset": "ingres"}, "preset", "Choose one of"),
        ({"preset": "calico"}, "preset", "networkPlugin"),
        ({"chart": "oci://r.example/a"}, "version", "required"),
        ({"chart": "oci://r.example/a:1", "version": "1"}, "chart", "no tag"),
        ({"chart": "/etc/passwd"}, "chart", "oci://"),
        ({"chart": "--post-renderer", "repository": "https://r.example", "version": "1"}, "chart", "its name"),
        ({"chart": "https://r.example/a.tgz", "values": "- a"}, "values", "mapping"),
        ({"manifest": NOTE, "values": "a: 1"}, "values", "Only a chart"),
        ({"manifest": f"{NOTE}---\nkind: Pod"}, "manifest", "Pod needs an apiVersion and a metadata.name"),
        ({"manifest": "a: [" * 50}, "manifest", "nested"),
        ({"manifestURL": "file:///etc/passwd"}, "manifestURL", "https://"),
    ],
)
def test_bad_add_ons_are_refused(world, spec, field, words):
    world.admin.create("clusters/", "c", rkeConfig={})
    assert words in errors(world.admin.try_create(ADD_ONS, "a", **spec))[f"spec.{field}"]


@pytest.mark.lab
@pytest.mark.django_db(transaction=True)
def test_a_manifest_is_applied_pruned_and_uninstalled_and_its_definitions_stay(world, kubectl):
    world.root.create(ADD_ONS, "boats", manifest=MANIFEST + NOTE, targetNamespace="harbour")
    assert reconciled(world, "boats")["status"]["phase"] == "Ready"
    assert kubectl.get("-n", "harbour", "boat", "dinghy")["length"] == 3
    assert kubectl.get("-n", "harbour", "configmap", "note")["data"] == {"text": "{{ not a template }}"}

    kubectl("label", "-n", "harbour", "configmap", "note", "by=hand")
    kubectl("patch", "-n", "harbour", "boat", "dinghy", "--type=merge", "-p", '{"length": 9}')
    world.root.patch(f"{ADD_ONS}boats/", manifest=MANIFEST + NOTE.replace("text:", "other:"))
    assert reconciled(world, "boats")["status"]["phase"] == "Ready"
    note = kubectl.get("-n", "harbour", "configmap", "note")
    assert (list(note["data"]), note["metadata"]["labels"]["by"]) == (["other"], "hand")
    assert kubectl.get("-n", "harbour", "boat", "dinghy")["length"] == 3

    world.root.patch(f"{ADD_ONS}boats/", manifest=MANIFEST)
    reconciled(world, "boats")
    assert "NotFound" in kubectl.refusal("get", "-n", "harbour", "configmap", "note")
    world.root.api("DELETE", f"{ADD_ONS}boats/")
    reconcile_due(AddOn)
    assert not (AddOn.objects.exists() or kubectl.get("-n", "harbour", "boats")["items"])


@pytest.mark.lab
@pytest.mark.django_db(transaction=True)
def test_a_chart_from_a_repository_takes_values_and_shows_its_workloads(world, kubectl, tmp_path):
    station, labels = oci.Workstation(tmp_path, ""), {"app": "shop"}
    container = {"name": "app", "image": "{{ required `Name an image.` .Values.image }}:{{ .Values.tag }}"}
    spec = {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }
    template = json.dumps({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "shop"}, "spec": spec})
    for name, version in (("shop", "1.0.0"), ("shop", "1.0.0-rc.1"), ("shopping", "1.0.0")):
        station.package(name, version, template)
    oci.output(station.helm("repo", "index", "."))
    index = (station.folder / "index.yaml").read_text()
    assert charts.find_in_index(index.replace("\n", "\r\n"), "shop", "v1.0.0") == "shop-1.0.0.tgz"
    with Mirror(station.folder) as served:
        world.root.create(ADD_ONS, "shop", repository=served.url, chart="shop", version="1.0.0", secretValues="tag: 7")
        assert "Name an image." in conditions(reconciled(world, "shop"))["Installed"]["message"]
        world.root.patch(f"{ADD_ONS}shop/", values="image: app")
        assert reconciled(world, "shop")["status"]["workloads"] == [
            {"kind": "Deployment", "namespace": "shop", "name": "shop", "wanted": 1, "ready": 0}
        ]
        assert (
            kubectl.get("-n", "shop", "deployment", "shop")["spec"]["template"]["spec"]["containers"][0]["image"]
            == "app:7"
        )

        served.requests.clear()
        AddOn.objects.update(trusted=False)
        world.root.api("POST", f"{ADD_ONS}shop/retry/")
        assert conditions(reconciled(world, "shop"))["Installed"]["reason"] == "AddressRefused" and not served.requests
