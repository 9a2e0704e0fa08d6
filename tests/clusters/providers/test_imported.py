"""Importing and watching, against a real API server on loopback. None of it needs privilege."""

import json
from urllib.parse import quote

import jwt
import pytest

from clusters.kube.connection import Proxy as Through
from tests.support.api_server import ADMIN_TOKEN, POWERLESS_TOKEN
from tests.support.console import Console
from tests.support.proxy import PASSWORD, USER, Proxy
from tests.support.twin import twin_kubeconfig
from tests.support.waiting import eventually, free_port
from tests.support.world import conditions

pytestmark = pytest.mark.lab
ROOM = {"cpu": "4", "memory": "8Gi", "pods": "110"}
REMEDIES = {
    "Unauthorized": "give it a new kubeconfig",
    "CredentialExpired": "expired on 2001-09-09 01:46 UTC. Edit the cluster",
    "Forbidden": "Bind its user",
    "UntrustedCertificate": "the right CA",
    "Unreachable": "no firewall",
}


@pytest.fixture(scope="module")
def console():
    with Console() as shared:
        yield shared.start()


@pytest.fixture
def attach(console, api_server):
    def attach(text=None, api=None):
        body = {
            "metadata": {"name": "far"},
            "spec": {"importedConfig": {"kubeconfig": text or api_server.kubeconfig()}},
        }
        (api or console.api).post("clusters/", json=body).raise_for_status()

    yield attach
    if console.api.get("clusters/far/").is_success:
        console.delete("clusters/far/")
    api_server.kubectl("delete", "pods,nodes", "--all", "--force")


def node(name, spec=None, labels=None, **states):
    reported = [{"type": type, "status": value, "reason": "Set"} for type, value in {"Ready": "True", **states}.items()]
    addresses = [{"type": "InternalIP", "address": "127.0.0.9"}]
    status = {"capacity": ROOM, "allocatable": {**ROOM, "cpu": "3500m"}, "conditions": reported, "addresses": addresses}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": spec,
        "status": status,
    }


def pod(name, node_name, cpu):
    container = {"name": "c", "image": "none", "resources": {"requests": {"cpu": cpu}, "limits": {"memory": "1Gi"}}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {"nodeName": node_name, "containers": [container]},
    }


def patch_status(api_server, kind, name, status):
    api_server.kubectl("patch", kind, name, "--subresource=status", "-p", json.dumps({"status": status}))


def ready_reason(console):
    return conditions(console.until_phase("clusters/far/", "Unavailable", 60))["Ready"]["reason"]


def test_nodes_and_their_sums_are_mirrored_and_kept_live(console, api_server, attach):
    taint = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
    api_server.kubectl.create(
        node("master", {"taints": [taint]}, {taint["key"]: ""}),
        node("a.example.org", labels={"zone": "east"}),
        node("cordoned", {"unschedulable": True}),
        pod("one", "a.example.org", "250m"),
        pod("two", "a.example.org", "1"),
        pod("uncounted", "cordoned", "2"),
    )
    attach()
    status = console.until_phase("clusters/far/", "Ready")["status"]
    assert (status["apiEndpoint"], status["caCert"], status["version"]) == (
        api_server.url,
        api_server.authority.certificate,
        "v1.34.3",
    )
    assert (status["capacity"], status["allocatable"]["cpu"]) == (ROOM, "3500m")
    assert (status["requested"], status["limits"]["memory"]) == ({"cpu": "1250m", "memory": "2Gi", "pods": "2"}, "2Gi")
    assert "etcd-0" in str(status["componentStatuses"]["items"])
    nodes = console.nodes("far")
    assert console.node_phases("far") == {"master": "Ready", "a.example.org": "Ready", "cordoned": "Cordoned"}
    assert taint in nodes["master"]["status"]["nodeTaints"]
    assert [nodes["master"]["spec"][key] for key in ("imported", "controlPlane", "worker")] == [True, True, False]
    assert nodes["a.example.org"]["status"]["nodeLabels"] == {"zone": "east"}
    assert console.api.delete("clusters/far/nodes/master/").status_code == 409

    pressed = [
        {"type": "Ready", "status": "False", "message": "PLEG is not healthy"},
        {"type": "DiskPressure", "status": "True"},
    ]
    patch_status(api_server, "node", "a.example.org", {"conditions": pressed})
    patch_status(api_server, "pod", "two", {"phase": "Succeeded"})
    api_server.kubectl("delete", "node", "cordoned")
    api_server.kubectl.create(node("new"))
    eventually(lambda: console.node_phases("far") == {"master": "Ready", "a.example.org": "NotReady", "new": "Ready"})
    eventually(lambda: console.get("clusters/far/")["status"]["requested"]["cpu"] == "250m")
    found = {type: each["status"] for type, each in conditions(console.get("clusters/far/")).items()}
    assert found == {
        "Ready": "True",
        "Provisioned": "True",
        "Updating": "False",
        "SufficientDisk": "False",
        "SufficientMemory": "True",
        "NoDiskPressure": "False",
        "Reconciled": "True",
    }
    assert "PLEG is not healthy" in console.api.get("events/?name=a.example.org").text


@pytest.mark.parametrize("way", ["certificate", "server name", "insecure"])
def test_a_client_certificate_a_server_name_and_insecure_tls_each_connect(console, api_server, attach, way):
    by_name = f"https://localhost:{api_server.port}"
    settings = {
        "certificate": {"credential": api_server.client_certificate()},
        "server name": {"server": by_name, "tls_server_name": "api.example.org"},
        "insecure": {"server": by_name, "ca": "", "insecure": True},
    }
    attach(api_server.kubeconfig(**settings[way]))
    assert console.until_phase("clusters/far/", "Ready")["status"]["insecureSkipTLSVerify"] == (way == "insecure")


def test_the_watcher_the_worker_and_a_download_all_go_through_the_proxy(console, api_server, attach):
    with Proxy() as proxy:  # nothing listens on 127.0.0.2, so only the proxy leads to the server
        bare, whole = (f"socks5://{login}127.0.0.1:{proxy.port}" for login in ("", f"{USER}:{quote(PASSWORD)}@"))
        server = f"https://127.0.0.2:{api_server.port}"
        attach(api_server.kubeconfig(server=server, proxy=Through(url=whole), tls_server_name="api.example.org"))
        console.until_phase("clusters/far/", "Ready")
        api_server.kubectl.create(node("behind"))
        eventually(lambda: console.get("clusters/far/")["status"]["nodeCount"] == 1)
        kubectl = console.kubectl("far")
        downloaded = kubectl.path.read_text()
        assert "xy-secret" not in downloaded + console.api.get("clusters/far/").text + console.api.get("events/").text
        kubectl.path.write_text(downloaded.replace(bare, whole))
        assert "behind" in kubectl("get", "nodes")
        console.delete("clusters/far/")


@pytest.mark.parametrize("reason", REMEDIES)
def test_each_failure_has_its_own_reason_and_a_new_kubeconfig_fixes_it(console, api_server, attach, reason):
    settings = {
        "Unauthorized": {"credential": {"token": "expired"}},
        "CredentialExpired": {"credential": {"token": jwt.encode({"exp": 10**9}, None, "none")}},
        "Forbidden": {"credential": {"token": POWERLESS_TOKEN}},
        "UntrustedCertificate": {"ca": ""},
        "Unreachable": {"server": f"https://127.0.0.1:{free_port()}"},
    }
    attach(api_server.kubeconfig(**settings[reason]))
    assert ready_reason(console) == reason
    assert REMEDIES[reason] in conditions(console.get("clusters/far/"))["Ready"]["message"]
    assert console.api.post("clusters/far/kubeconfig/").status_code == 409
    console.patch("clusters/far/", importedConfig={"kubeconfig": api_server.kubeconfig()})
    console.until_phase("clusters/far/", "Ready")


def test_a_name_that_leads_to_loopback_is_refused_on_connecting(console, api_server, attach):
    console.create("users/", "tenant-admin", administrator=True)
    attach(
        api_server.kubeconfig(server=f"https://localhost:{api_server.port}", ca="", insecure=True),
        console.client("tenant-admin"),
    )
    assert ready_reason(console) == "AddressRefused"


def test_a_kubeconfig_is_its_users_own_and_ends_with_their_access(console, api_server, attach):
    attach()
    console.create("users/", "leaver", administrator=True)
    theirs, ours = console.kubectl("far", console.client("leaver")), console.kubectl("far")
    assert ADMIN_TOKEN not in theirs.path.read_text()
    assert theirs.can_list_nodes()
    assert "Issued a kubeconfig to leaver" in console.api.get("events/?name=far").text
    console.delete("users/leaver/")
    eventually(lambda: not theirs.can_list_nodes())
    assert ours.can_list_nodes()

    api_server.kubectl.create(node("stays"))
    console.delete("clusters/far/")
    assert "moorage" not in api_server.kubectl("get", "clusterrolebindings,serviceaccounts", "-A")
    assert "stays" in api_server.kubectl("get", "nodes")


def test_an_outage_shows_and_heals_and_a_blocked_detach_can_be_forced(console, api_server, attach):
    api_server.kubectl.create(node("a"))
    attach()
    console.until_phase("clusters/far/", "Ready")
    console.kubectl("far")
    console.create("clusters/", "twin", importedConfig={"kubeconfig": twin_kubeconfig(api_server)})
    console.kubectl("twin")
    assert console.api.delete("clusters/twin/?force=true").status_code == 409
    api_server.stop()
    try:
        assert ready_reason(console) == "Unreachable"
        eventually(lambda: console.node_phases("far") == {"a": "Unknown"})
        assert console.api.delete("clusters/twin/").status_code == 202
        eventually(
            lambda: "Revoking kubeconfigs: Removing the binding: Cannot reach" in console.api.get("clusters/twin/").text
        )
        [leftover] = console.api.delete("clusters/twin/?force=true").json()["leftovers"]
        assert console.api.get("clusters/twin/").status_code == 404
    finally:
        api_server.start()
    api_server.kubectl("delete", "clusterrolebinding", leftover.split()[-1].rstrip(")"))
    console.until_phase("clusters/far/", "Ready")
    assert console.node_phases("far") == {"a": "Ready"}
