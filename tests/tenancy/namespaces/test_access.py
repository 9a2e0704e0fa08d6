"""Access ends with what granted it. A whole console on a real API server."""

import json
from datetime import UTC, datetime, timedelta

import jwt
import pytest
import yaml

from tests.support.kubectl import Kubectl
from tests.support.waiting import eventually

pytestmark = pytest.mark.lab


def test_a_namespaces_kubeconfig_ends_with_the_token_that_took_it(site):
    route = site.namespace("token")
    robot, token = site.with_token("mel", "--project=token")
    taken, other = site.kubectl(robot, route), site.kubectl(site.mel, route)
    assert taken.can_list_pods() and other.can_list_pods()
    site.console.delete(token)
    eventually(lambda: not taken.can_list_pods())
    assert other.can_list_pods()
    site.console.delete("projects/token/namespacegrants/mel.token/")
    eventually(lambda: not other.can_list_pods())


def test_a_kubeconfig_ends_when_its_namespace_leaves_the_tokens_project(site):
    route = site.namespace("origin")
    site.project("target")
    taken, other = site.kubectl(site.with_token("mel", "--project=origin")[0], route), site.kubectl(site.mel, route)
    site.console.create("projects/origin/nsemigrations/", "origin", destination="target")
    site.console.until_phase("projects/origin/nsemigrations/origin/", "Finished", 60)
    assert (taken.can_list_pods(), other.can_list_pods()) == (False, True)


def test_a_clusters_kubeconfigs_last_the_days_asked_for_and_end_with_their_token(site):
    site.console.create("users/", "ada", administrator=True)
    (first, first_token), (second, second_token) = site.with_token("ada"), site.with_token("ada")
    answer = first.post("clusters/far/kubeconfig/", json={"validDays": 1})
    secret = yaml.safe_load(answer.json()["kubeconfig"])["users"][0]["user"]["token"]
    end = datetime.fromtimestamp(jwt.decode(secret, options={"verify_signature": False})["exp"], UTC)
    assert end == datetime.fromisoformat(answer.json()["expiresAt"])
    assert abs(end - datetime.now(UTC) - timedelta(days=1)) < timedelta(minutes=5)
    for wrong in (0, 3651, "soon"):
        assert first.post("clusters/far/kubeconfig/", json={"validDays": wrong}).status_code == 400

    direct, proxied = site.console.kubectl_from(answer), site.proxied(first)
    other = site.console.kubectl_from(second.post("clusters/far/kubeconfig/"))
    eventually(lambda: direct.can_list_nodes() and proxied.can_list_nodes() and other.can_list_nodes())
    site.console.delete(first_token)
    assert not proxied.can_list_nodes()
    eventually(lambda: not direct.can_list_nodes())
    assert other.can_list_nodes()
    site.console.delete(second_token)
    eventually(lambda: site.console.api.get("clusters/far/accessgrants/ada/").status_code == 404)
    assert "moorage-access" not in site.admin("-n", "kube-system", "get", "serviceaccounts,clusterrolebindings")


def test_access_ends_with_membership_and_a_renewal_revokes_copied_tokens(site):
    route = site.namespace("leave")
    member, viewer = site.kubectl(site.mel, route), site.kubectl(site.vic, route)
    member("create", "serviceaccount", "robot")
    for kind, name in (("serviceaccount", "robot"), ("secret", "moorage-registry")):
        stuck = {"metadata": {"finalizers": ["a.org/stay"]}, **({"immutable": True} if kind == "secret" else {})}
        member.attempt("patch", kind, name, "--type=merge", "-p", json.dumps(stuck))
    robot = site.uid("-n", "leave", "serviceaccount/robot")
    site.admin("-n", "leave", "create", "rolebinding", "robot", "--clusterrole=view", "--serviceaccount=leave:robot")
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
    assert not pull_secret or pull_secret != site.admin("-n", "leave", "get", "secret/moorage-registry", "-o", "yaml")

    site.console.patch("projects/leave/", members=["mel"])
    assert site.kubectl(site.mel, route).can_list_pods() and not member.can_list_pods()
    site.console.patch("users/vic/", enabled=False)
    eventually(lambda: not viewer.can_list_pods())
    site.console.patch("users/vic/", enabled=True)
