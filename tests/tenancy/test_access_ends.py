"""Access ends with what granted it. A whole console on a real API server."""

from datetime import UTC, datetime, timedelta

import jwt
import pytest
import yaml

from tests.support.api_server import ApiServer
from tests.support.console import Console
from tests.support.site import Site
from tests.support.twin import twin_kubeconfig
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ApiServer(tmp_path_factory.mktemp("kubernetes")) as server, server.controllers(), Console() as console:
        yield Site(console.start(), server)
        assert "Traceback" not in console.output


def test_a_namespaces_kubeconfig_ends_with_the_token_that_took_it(site):
    route = site.namespace("shop")
    robot, token = site.with_token("mel", "--project=shop")
    taken, other = site.kubectl(robot, route), site.kubectl(site.mel, route)
    assert taken.can_list_pods() and other.can_list_pods()
    site.console.delete(token)
    eventually(lambda: not taken.can_list_pods())
    assert other.can_list_pods()
    site.console.delete("projects/shop/namespacegrants/mel.shop/")
    eventually(lambda: not other.can_list_pods())


def test_a_kubeconfig_ends_when_its_namespace_leaves_the_tokens_project(site):
    route = site.namespace("from")
    site.project("to")
    taken, other = site.kubectl(site.with_token("mel", "--project=from")[0], route), site.kubectl(site.mel, route)
    site.console.create("projects/from/nsemigrations/", "from", destination="to")
    site.console.until_phase("projects/from/nsemigrations/from/", "Finished", 60)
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


def test_access_that_a_forced_deletion_left_goes_once_the_cluster_answers(site):
    alone = site.namespace("alone")
    site.project("top")
    site.project("sub", parentProjectName="top")
    site.console.create("projects/sub/namespaces/", "sub", hard={"cpu": 1})
    site.console.until_phase(below := "projects/sub/namespaces/sub/", "Available", 60)
    kept = site.kubectl(site.mel, site.namespace("kept"))
    held = [site.kubectl(site.mel, route) for route in (alone, below)]
    held.append(site.console.kubectl_from(site.console.api.post("clusters/far/kubeconfig/")))
    robot, _ = site.with_token("mel", "--project=sub")
    site.server.stop()
    try:
        for route in (alone, "projects/top/", "clusters/far/accessgrants/admin/"):
            assert site.console.api.delete(route).status_code == 202
            eventually(lambda route=route: site.console.api.delete(f"{route}?force=true").status_code == 200, 90)
    finally:
        site.server.start()
    eventually(lambda: not any(each.can_list_pods() for each in held))
    assert kept.can_list_pods() and robot.get("portal/").status_code == 401
    assert site.uid("namespace", "alone") and site.uid("namespace", "sub")


def test_a_detach_first_removes_the_access_that_a_forced_deletion_left(site):
    console = site.console
    console.create("clusters/", "twin", importedConfig={"kubeconfig": twin_kubeconfig(site.server)})
    console.until_phase("clusters/twin/", "Ready")
    held = console.kubectl_from(console.api.post("clusters/twin/kubeconfig/"))
    eventually(held.can_list_nodes)
    site.server.stop()
    try:
        route = "clusters/twin/accessgrants/admin/"
        assert console.api.delete(route).status_code == 202
        eventually(lambda: console.api.delete(f"{route}?force=true").status_code == 200, 90)
        with console.database() as database:  # so that only the detach can do it
            postpone = "UPDATE clusters_revocation SET next_try_at = now() + '1 day' WHERE failure <> ''"
            eventually(lambda: database.execute(postpone).rowcount)
    finally:
        site.server.start()
    eventually(held.can_list_nodes)
    console.delete("clusters/twin/")
    eventually(lambda: not held.can_list_nodes())
