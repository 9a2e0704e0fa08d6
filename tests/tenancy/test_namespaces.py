"""A whole console on an imported cluster: a real API server and controller manager, with no node."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tenancy.namespaces import admission_policy
from tenancy.namespaces.manifests import CLAIM, PROJECT
from tests.support.api_server import ApiServer
from tests.support.console import Console
from tests.support.kubectl import Kubectl
from tests.support.site import Site
from tests.support.waiting import eventually
from tests.support.world import conditions

pytestmark = pytest.mark.lab
SIGNER = "certificatesigningrequest-signing-controller"
PRIVILEGED = json.dumps(
    {"spec": {"containers": [{"name": "c", "image": "x", "securityContext": {"privileged": True}}]}}
)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("kubernetes")) as server, Console() as console:
        yield Site(console.start(), server)
        assert "Traceback" not in console.output


@pytest.fixture(scope="class")
def site(shared):
    with shared.server.controllers():
        yield shared


def days_left(answer):
    return round((datetime.fromisoformat(answer.json()["expiresAt"]) - datetime.now(UTC)) / timedelta(days=1))


class TestWithASigner:
    def test_a_member_works_inside_the_quota_and_finds_no_way_out(self, site):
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

    def test_the_answer_gives_the_real_expiry_and_the_key_is_stored_nowhere(self, site):
        route, (mel, _) = site.namespace("days"), site.with_token("mel", "--days=3650")
        asked = [mel.post(f"{route}certificate/", json=body) for body in ({}, {"validDays": 1}, {"validDays": "3650"})]
        assert [days_left(each) for each in asked] == [365, 1, 365]
        assert ["allows less" in each.json()["message"] for each in asked] == [False, False, True]
        assert {each.json()["method"] for each in asked} == {"certificate"}
        assert asked[0].json()["keyPem"].splitlines()[1] not in site.console.database_dump() + site.console.output
        assert site.admin.get("csr")["items"] == []
        cut_short = site.mel.post(f"{route}certificate/")
        assert (days_left(cut_short), "outlive the API token" in cut_short.json()["message"]) == (90, True)

    def test_s3_access_ends_with_membership_and_renewal_voids_taken_tokens(self, site):
        route = site.namespace("leave")
        member, viewer = site.kubectl(site.mel, route), site.kubectl(site.vic, route)
        member("create", "serviceaccount", "robot")
        for kind, name in (("serviceaccount", "robot"), ("secret", "moorage-registry")):
            stuck = {"metadata": {"finalizers": ["a.org/stay"]}, **({"immutable": True} if kind == "secret" else {})}
            member.attempt("patch", kind, name, "--type=merge", "-p", json.dumps(stuck))
        robot = site.uid("-n", "leave", "serviceaccount/robot")
        site.admin(
            "-n", "leave", "create", "rolebinding", "robot", "--clusterrole=view", "--serviceaccount=leave:robot"
        )
        token = member("create", "token", "robot", "--duration=8760h").strip()
        taken = Kubectl(site.console.folder / "taken", site.server.kubeconfig({"token": token}))
        pull_secret = site.admin.attempt("-n", "leave", "get", "secret/moorage-registry", "-o", "yaml").stdout

        site.console.patch("projects/leave/", members=[])
        eventually(lambda: not member.can_list_pods())
        assert site.mel.post(f"{route}certificate/").status_code == 404
        assert site.status(route)["formerMembers"] == ["mel"]
        taken("-n", "leave", "get", "pods")
        assert site.vic.post("projects/leave/renewserviceaccounts/").status_code == 403
        assert site.console.api.post("projects/leave/renewserviceaccounts/").status_code == 202
        eventually(lambda: "Unauthorized" in taken.attempt("-n", "leave", "get", "pods").stderr)
        eventually(lambda: not site.status(route)["renewingServiceAccounts"])
        assert site.uid("-n", "leave", "serviceaccount/robot") not in ("", robot)
        assert [site.status(route)[key] for key in ("phase", "formerMembers")] == ["Available", []]
        assert not pull_secret or pull_secret != site.admin(
            "-n", "leave", "get", "secret/moorage-registry", "-o", "yaml"
        )

        site.console.patch("projects/leave/", members=["mel"])
        assert site.kubectl(site.mel, route).can_list_pods() and not member.can_list_pods()
        site.console.patch("users/vic/", enabled=False)
        eventually(lambda: not viewer.can_list_pods())
        site.console.patch("users/vic/", enabled=True)

    def test_drift_is_mended_even_under_a_lock(self, site):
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

    def test_an_existing_namespace_is_adopted_only_on_request_and_then_released(self, site):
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

    def test_isolation_is_written_and_doubted_where_nothing_enforces_it(self, site):
        def verdict():
            return conditions(site.console.get("projects/apart/")).get("Isolated", {}).get("reason")

        site.namespace("apart")
        site.console.patch("projects/apart/", networkIsolation=True)
        eventually(lambda: verdict() == "UnknownNetwork")
        assert PROJECT in site.admin("-n", "apart", "get", "networkpolicy/moorage-isolation", "-o", "yaml")
        for name, reason in (("kube-flannel-ds", "NotEnforced"), ("calico-node", "Enforced")):
            pod = {"metadata": {"labels": {"a": name}}, "spec": {"containers": [{"name": "c", "image": "x"}]}}
            spec = {"selector": {"matchLabels": {"a": name}}, "template": pod}
            site.admin.create({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name}, "spec": spec})
            eventually(lambda reason=reason: verdict() == reason)
        site.console.patch("projects/apart/", networkIsolation=False)
        eventually(lambda: not (verdict() or site.uid("-n", "apart", "networkpolicy/moorage-isolation")))

    def test_an_emigration_hands_on_the_namespace_and_keeps_those_who_are_in_both(self, site):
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
    def test_a_namespace_that_is_deleted_in_the_cluster_is_made_again(self, site):
        route, before = site.namespace("again"), site.uid("namespace", "again")
        site.admin("delete", "namespace", "again", "--wait=false")
        eventually(lambda: site.status("projects/again/")["phase"] == "Failed")
        eventually(lambda: site.uid("namespace", "again") not in ("", before))
        eventually(lambda: site.status("projects/again/")["phase"] == "Active")
        assert site.kubectl(site.mel, route).can_list_pods()

    @pytest.mark.long
    def test_an_emigration_that_the_cluster_refuses_is_rolled_back(self, site):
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


@pytest.mark.long
def test_where_nothing_signs_a_service_account_stands_in_and_can_be_revoked(shared):
    with shared.server.controllers(SIGNER):
        route = shared.namespace("eks")
        answer = shared.mel.post(f"{route}certificate/", json={"validDays": 30})
        assert (answer.json()["method"], days_left(answer)) == ("serviceAccount", 30)
        assert "issues no client certificates" in answer.json()["message"]
        member = shared.console.kubectl_from(answer)
        assert member.can_list_pods() and not member.can_list_nodes()
        assert shared.mel.delete("projects/eks/namespacegrants/mel.eks/").status_code == 204
        eventually(lambda: "Unauthorized" in member.attempt("get", "pods").stderr)


def test_a_namespace_waits_for_a_cluster_that_is_away_and_is_made_when_it_returns(shared):
    shared.server.stop()
    try:
        shared.console.until_phase("clusters/far/", "Unavailable", 60)
        route = shared.namespace("late", phase="Failed")
        assert "continues when it is back" in json.dumps(shared.status(route))
    finally:
        shared.server.start()
    eventually(lambda: shared.status(route)["phase"] == "Available")
    assert shared.uid("namespace", "late")
