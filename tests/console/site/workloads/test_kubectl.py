"""Real kubectl and helm, through a whole console, to a real API server."""

import base64
import json
import ssl

import httpx2 as httpx
import pytest
import yaml

from tests.support import oci
from tests.support.twin import twin_kubeconfig
from tests.support.waiting import eventually

pytestmark = pytest.mark.lab
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {a: b}\n"


def plain_client(kubectl, **headers):
    config = yaml.safe_load(kubectl.path.read_text())
    cluster, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    trust = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    headers = {"Authorization": f"Bearer {token}", **headers}
    return httpx.Client(base_url=cluster["server"], headers=headers, verify=trust, trust_env=False, timeout=60)


def who(kubectl):
    found = json.loads(kubectl("auth", "whoami", "-o", "json"))["status"]["userInfo"]
    return found["username"], [group.rstrip("0123456789abcdef") for group in found["groups"][:-1]]


def names(kubectl, *arguments):
    return [each["metadata"]["name"] for each in kubectl.get(*arguments)["items"]]


def test_an_administrator_has_the_whole_cluster_in_their_own_name(site):
    kubectl = site.proxied(site.console.api)
    assert who(kubectl) == ("moorage:user:admin", ["moorage:cluster-administrators:"])
    assert "created" in kubectl("apply", "-n", "kube-system", "-f", "-", stdin=CONFIG_MAP % "mine")
    assert {"kube-system", "shop", "vault"} <= set(names(kubectl, "namespaces"))
    assert "unknown field" in kubectl.refusal("apply", "-f", "-", stdin=f"{CONFIG_MAP % 'odd'}colour: red")
    assert "replicas" in kubectl("explain", "deployment.spec.replicas")


def test_a_member_sees_only_their_namespaces(site):
    kubectl = site.proxied(site.mel)
    assert who(kubectl) == ("moorage:user:mel", [])
    assert "created" in kubectl("apply", "-f", "-", stdin=CONFIG_MAP % "settings")
    assert site.uid("-n", "shop", "configmap", "settings")
    assert names(kubectl, "namespaces") == ["shop"]
    assert names(kubectl, "namespaces", "--selector=moorage.io/project in (bank,shop)") == ["shop"]
    assert names(kubectl, "namespaces", "--field-selector=metadata.name=vault") == []
    assert "'vault' is in none of your projects" in kubectl.refusal("-n", "vault", "get", "pods")
    for others in (["nodes"], ["secrets", "--all-namespaces"]):
        assert 'User "moorage:user:mel" cannot list' in kubectl.refusal("get", *others)


def test_a_viewer_only_reads(site):
    kubectl = site.proxied(site.vic)
    assert "kube-root-ca.crt" in names(kubectl, "configmaps")
    assert "You are a viewer" in kubectl.refusal("create", "configmap", "no")
    assert "cannot list" in kubectl.refusal("get", "secrets")


def test_a_client_cannot_change_its_identity(site):
    kubectl = site.proxied(site.mel)
    assert "Impersonation" in kubectl.refusal("get", "--raw=/api/v1/nodes", "--as=admin", "--as-group=system:masters")
    for header in ("Impersonate-Group", "IMPERSONATE-UID", "Impersonate-Extra-Scopes"):
        with plain_client(kubectl, **{header: "system:masters"}) as client:
            assert client.get("api").status_code == 403
    with plain_client(kubectl, **{"X-Remote-User": "admin", "Connection": "Impersonate-User"}) as client:
        answer = client.get("api/v1/nodes")
        assert "moorage:user:mel" in answer.json()["message"]
        assert answer.headers["Content-Security-Policy"].startswith("sandbox")
        for path in ("shop/%2e%2e/vault/secrets", "shop%2F..%2Fvault/secrets", "/vault/secrets", "shop/%00"):
            assert client.get(f"api/v1/namespaces/{path}").status_code == 400
        for query in ("labelSelector=a&labelSelector=", "labelSelector=;labelSelector=", "labelSelector=)"):
            assert "vault" not in client.get(f"api/v1/namespaces?{query}").text


def test_api_tokens_and_kubectl_tokens_are_not_interchangeable(site):
    api_token = site.mel.headers["Authorization"]
    with plain_client(site.proxied(site.mel)) as client:
        assert client.get(f"{site.console.url}/api/v1/projects/").status_code == 401
        assert "opens only /k8s/clusters/far/" in client.get(f"{site.console.url}/k8s/clusters/near/api").text
        assert "An API token opens no cluster" in client.get("api", headers={"Authorization": api_token}).text
        assert client.get("api", headers={"Authorization": ""}).status_code == 401


def test_helm_installs_and_uninstalls(site, tmp_path):
    machine, config = oci.Workstation(tmp_path, None), f"--kubeconfig={site.proxied(site.mel).path}"
    oci.output(machine.helm("install", "app", machine.package("app", "1.0.0", CONFIG_MAP % "charted"), config))
    assert site.uid("-n", "shop", "configmap", "charted")
    assert "deployed" in oci.output(machine.helm("list", config))
    oci.output(machine.helm("uninstall", "app", config))
    assert not site.uid("-n", "shop", "configmap", "charted")


def test_revoking_the_token_ends_an_open_watch(site):
    kubectl = site.proxied(site.mel, "laptop")
    with kubectl.running("get", "configmaps", "--watch", "--output=name") as watch:
        watch.stdout.readline()
        site.admin("-n", "shop", "create", "configmap", "news")
        assert "configmap/news\n" in iter(watch.stdout.readline, "")
        assert site.mel.delete("kubectltokens/laptop/").status_code == 204
        assert watch.wait() >= 0
    assert "has been revoked" in kubectl.refusal("get", "pods")


def test_leaving_a_project_ends_its_watches_and_no_others(site):
    site.namespace("stall")
    kubectl, watching = site.proxied(site.mel), ("get", "configmaps", "--watch", "--output=name", "-n")
    with kubectl.running(*watching, "stall") as lost, kubectl.running(*watching, "shop") as kept:
        assert lost.stdout.readline() and kept.stdout.readline()
        site.console.patch("projects/stall/", members=[])
        assert lost.wait() >= 0
        site.admin("-n", "shop", "create", "configmap", "later")
        assert "configmap/later\n" in iter(kept.stdout.readline, "")
        site.console.patch("users/mel/", enabled=False)
        assert kept.wait() >= 0
    site.console.patch("users/mel/", enabled=True)
    eventually(kubectl.can_list_pods)


def test_many_open_watches_do_not_block_other_requests(site):
    with plain_client(site.proxied(site.mel)) as client:
        route = "api/v1/namespaces/shop/configmaps"
        watches = [
            client.send(client.build_request("GET", f"{route}?watch=1&resourceVersion=0"), stream=True)
            for _ in range(30)
        ]
        assert client.get(route).status_code == 200
        assert {each.status_code for each in watches} == {200}


def test_writes_and_secrets_are_audited(site):
    kubectl = site.proxied(site.mel, "audited")
    kubectl("create", "secret", "generic", "key", "--from-literal=a=b")
    kubectl("get", "secret", "key")
    kubectl("get", "pods")
    kubectl("auth", "can-i", "get", "pods")
    with site.console.database() as database:
        query = "SELECT user_name, host(address), action, message FROM core_auditentry WHERE token_name = 'audited'"
        assert database.execute(f"{query} ORDER BY id").fetchall() == [
            ("mel", "127.0.0.1", "ClusterWritten", "POST /api/v1/namespaces/shop/secrets"),
            ("mel", "127.0.0.1", "SecretRead", "GET /api/v1/namespaces/shop/secrets/key"),
        ]


def test_a_refused_websocket_gives_the_api_servers_reason(site):
    site.admin("-n", "shop", "run", "idle", "--image=none")
    assert "does not have a host assigned" in site.proxied(site.mel).refusal("exec", "idle", "--", "true")
    assert "You are a viewer" in site.proxied(site.vic).refusal("exec", "idle", "--", "true")
    handshake = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    handshake |= {"Sec-WebSocket-Key": "a" * 22 + "==", "Sec-WebSocket-Protocol": "SPDY/3.1+portforward.k8s.io"}
    with plain_client(site.proxied(site.mel), **handshake) as client:
        assert "does not have a host assigned" in client.get("api/v1/namespaces/shop/pods/idle/portforward").text


def test_a_token_is_issued_only_for_a_cluster_that_the_user_can_access(site):
    site.console.create("users/", "out")
    for name in ("far", "nowhere"):
        answer = site.console.client("out").post("kubectltokens/", json={"spec": {"clusterName": name}})
        assert answer.json()["errors"][0]["message"] == f"There is no cluster named '{name}'."


def test_a_second_record_of_the_cluster_leaves_nothing_when_detached(site):
    def bindings():
        return [name for name in names(site.admin, "clusterrolebindings") if name.startswith("moorage-admin")]

    before = bindings()
    site.console.create("clusters/", "twin", importedConfig={"kubeconfig": twin_kubeconfig(site.server)})
    site.console.until_phase("clusters/twin/", "Ready")
    kubectl = site.proxied(site.console.api, clusterName="twin")
    assert kubectl.can_list_nodes() and len(bindings()) == len(before) + 1
    site.console.delete("clusters/twin/")
    assert bindings() == before and not kubectl.can_list_nodes()


def test_a_cluster_that_is_down_is_named(site):
    kubectl = site.proxied(site.mel)
    site.server.stop()
    eventually(lambda: f"Cannot reach {site.server.url}" in kubectl.refusal("get", "--raw=/k8s/clusters/far/api"))
