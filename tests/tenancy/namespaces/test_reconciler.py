"""The namespace reconciler in a whole console, against a real API server and controller manager with no node."""

import json

import pytest

from tenancy.namespaces import admission_policy
from tenancy.namespaces.manifests import CLAIM, PROJECT
from tests.support.waiting import eventually, free_port
from tests.support.world import conditions

pytestmark = pytest.mark.lab
PRIVILEGED = json.dumps(
    {"spec": {"containers": [{"name": "c", "image": "x", "securityContext": {"privileged": True}}]}}
)


def test_members_and_viewers_are_confined_to_the_namespace_and_its_quota(site):
    route = site.namespace("shop", hard={"cpu": 1, "limits.memory": "600Mi"})
    member, viewer = site.kubectl(site.mel, route), site.kubectl(site.vic, route)
    eventually(lambda: member.attempt("run", "plain", "--image=x").returncode == 0)
    used = {"cpu": "100m", "limits.memory": "300Mi", "memory": "128Mi", "pods": "1"}
    eventually(lambda: site.status(route)["used"] == used)
    assert site.status("projects/shop/")["clusters"]["far"]["consumed"] == used
    assert "300Mi is in use" in site.mel.patch(route, json={"spec": {"hard": {"limits.memory": "1Mi"}}}).text

    member("run", "second", "--image=x")
    for words, *command in (
        ("exceeded quota", "run", "third", "--image=x"),
        ("violates PodSecurity", "run", "c", "--image=x", f"--overrides={PRIVILEGED}"),
        ("externalIPs", "expose", "pod/plain", "--port=80", "--external-ip=192.0.2.7"),
        ("forbidden", "delete", "quota", "shop"),
        ("forbidden", "delete", "limitrange", "moorage-defaults"),
        ("forbidden", "create", "rolebinding", "b", "--clusterrole=edit", "--user=x"),
        ("forbidden", "create", "role", "r", "--verb=get", "--resource=pods"),
        ("forbidden", "label", "namespace", "shop", "pod-security.kubernetes.io/enforce-"),
        ("forbidden", "get", "pods", "-n", "default"),
        ("forbidden", "get", "nodes"),
    ):
        assert words in member.refusal(*command), command
    member("expose", "pod/plain", "--port=80")
    assert "plain" in viewer("get", "pods")
    assert "forbidden" in viewer.refusal("get", "secrets") and "forbidden" in viewer.refusal("delete", "pod/plain")


def test_drift_is_repaired_even_in_a_locked_namespace(site):
    def everything():
        kinds = "quota,limitrange,rolebinding"
        found = [*site.admin.get("-n", "drift", kinds)["items"], site.admin.get("namespace", "drift")]
        return [[each["metadata"]["labels"], each.get("spec"), each.get("subjects")] for each in found]

    site.mel.post(f"{site.namespace('drift')}lock/").raise_for_status()
    before, outsider = (
        everything(),
        '[{"op": "add", "path": "/subjects/-", "value": {"kind": "User", "name": "x"}}]',
    )
    for command in (
        ("patch", "quota/drift", "-p", '{"spec": {"hard": {"cpu": "99", "pods": "1"}}}'),
        ("patch", "rolebinding/moorage-members", "--type=json", "-p", outsider),
        ("delete", "limitrange/moorage-defaults"),
        ("label", "namespace/drift", f"{CLAIM}-", "pod-security.kubernetes.io/enforce-"),
    ):
        site.admin("-n", "drift", *command)
        eventually(lambda: everything() == before, what=everything)
    site.admin("delete", "validatingadmissionpolicybinding", admission_policy.NAME)
    eventually(lambda: site.uid("validatingadmissionpolicybinding", admission_policy.NAME))


def test_an_existing_namespace_is_adopted_only_on_request_and_then_released(site):
    site.admin("create", "namespace", "old")
    site.admin("label", "namespace", "old", "pod-security.kubernetes.io/enforce=privileged")
    site.admin("-n", "old", "create", "quota", "old", "--hard=pods=50")
    before = site.admin.get("namespace", "old")["metadata"]
    route = site.namespace("old", "Failed")
    assert site.status(route)["reason"] == "NamespaceExists"
    assert site.admin.get("namespace", "old")["metadata"] == before
    site.console.patch(route, adopt=True)
    eventually(lambda: site.status(route)["phase"] == "Available")
    assert site.kubectl(site.mel, route).can_list_pods()
    site.console.delete("projects/old/")
    after = site.admin.get("namespace", "old")
    assert (after["status"]["phase"], after["metadata"]["labels"]) == ("Active", before["labels"])
    left = site.admin("-n", "old", "get", "quota,limitrange,rolebinding,secret", "-o", "name")
    assert left.split() == ["resourcequota/old"]


def test_isolation_writes_a_network_policy_and_reports_whether_it_is_enforced(site):
    def verdict():
        return conditions(site.console.get("projects/apart/")).get("Isolated", {}).get("reason")

    site.namespace("apart")
    site.console.patch("projects/apart/", networkIsolation=True)
    eventually(lambda: verdict() == "UnknownNetwork" and site.uid("-n", "apart", "networkpolicy/moorage-isolation"))
    assert PROJECT in site.admin("-n", "apart", "get", "networkpolicy/moorage-isolation", "-o", "yaml")
    for name, reason in (("kube-flannel-ds", "NotEnforced"), ("calico-node", "Enforced")):
        pod = {"metadata": {"labels": {"a": name}}, "spec": {"containers": [{"name": "c", "image": "x"}]}}
        spec = {"selector": {"matchLabels": {"a": name}}, "template": pod}
        site.admin.create({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name}, "spec": spec})
        eventually(lambda reason=reason: verdict() == reason)
    site.console.patch("projects/apart/", networkIsolation=False)
    eventually(lambda: not (verdict() or site.uid("-n", "apart", "networkpolicy/moorage-isolation")))


def test_an_emigration_keeps_pods_and_the_access_of_users_in_both_projects(site):
    route = site.namespace("from")
    site.project("to", viewers=[])
    member, viewer = site.kubectl(site.mel, route), site.kubectl(site.vic, route)
    eventually(lambda: member.attempt("run", "stays", "--image=x").returncode == 0)
    uid = site.uid("-n", "from", "pod/stays")
    site.console.create("projects/from/nsemigrations/", "from", destination="to")
    site.console.until_phase("projects/from/nsemigrations/from/", "Finished", 60)
    assert site.admin.get("namespace", "from")["metadata"]["labels"][PROJECT] == "to"
    assert (site.uid("-n", "from", "pod/stays"), member.can_list_pods(), viewer.can_list_pods()) == (
        uid,
        True,
        False,
    )
    held = {
        "used": {"cpu": "1", "memory": "0", "pods": "0"},
        "consumed": {"cpu": "100m", "memory": "128Mi", "pods": "1"},
    }
    totals = [{"far": {"used": {"cpu": "0"}, "consumed": {"cpu": "0"}}}, {"far": held}]
    eventually(lambda: [site.status(f"projects/{name}/")["clusters"] for name in ("from", "to")] == totals)
    site.console.delete("projects/to/namespaces/from/")
    assert not site.uid("namespace", "from")


@pytest.mark.long
def test_a_namespace_that_is_deleted_in_the_cluster_is_recreated(site):
    route, before = site.namespace("again"), site.uid("namespace", "again")
    site.admin("delete", "namespace", "again", "--wait=false")
    eventually(lambda: site.status("projects/again/")["phase"] == "Failed")
    eventually(lambda: site.uid("namespace", "again") not in ("", before))
    eventually(lambda: site.status("projects/again/")["phase"] == "Active")
    assert site.kubectl(site.mel, route).can_list_pods()


@pytest.mark.long
def test_an_emigration_that_the_cluster_refuses_is_rolled_back(site):
    route = site.namespace("stay")
    site.project("barred")
    member = site.kubectl(site.mel, route)
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["namespaces"]}
    check = {"expression": "!object.metadata.labels.exists(key, object.metadata.labels[key] == 'barred')"}
    specs = (
        {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]},
        {"policyName": "bar", "validationActions": ["Deny"]},
    )
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "bar"}}
    site.admin.create(
        *(
            {**head, "kind": kind.__name__, "spec": spec}
            for kind, spec in zip(admission_policy.KINDS, specs, strict=True)
        )
    )
    eventually(lambda: site.admin.attempt("label", "namespace/stay", "a=barred", "--dry-run=server").returncode)

    site.console.create("projects/stay/nsemigrations/", "stay", destination="barred")
    failed = site.console.until_phase("projects/stay/nsemigrations/stay/", "Failed", 120)["status"]
    assert (failed["reason"], failed["message"].partition(":")[0]) == ("RolledBack", "NewOneCreated")
    eventually(member.can_list_pods)
    assert site.admin.get("namespace", "stay")["metadata"]["labels"][PROJECT] == "stay"
    assert site.status(route)["phase"] == "Available"
    assert [site.status(f"projects/{name}/")["clusters"]["far"]["used"] for name in ("stay", "barred")] == [
        {"cpu": "1"},
        {"cpu": "0"},
    ]


def test_a_webhook_that_stops_a_new_namespace_is_named(site):
    hook = {
        "name": "mesh.example.org",
        "clientConfig": {"url": f"https://127.0.0.1:{free_port()}/"},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["services"]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
    site.admin.create({**head, "metadata": {"name": "mesh"}, "webhooks": [hook]})
    try:
        eventually(
            lambda: site.admin.attempt("create", "service", "clusterip", "a", "--tcp=1", "--dry-run=server").stderr
        )
        status = site.status(route := site.namespace("hooked", "Failed"))
    finally:
        site.admin("delete", "mutatingwebhookconfiguration", "mesh")
    assert status["reason"] == "WebhookFailed"
    assert "webhook mesh.example.org" in status["message"] and "does not enforce" not in status["message"]
    eventually(lambda: site.status(route)["phase"] == "Available")
