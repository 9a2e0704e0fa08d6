"""The three rotations in turn, with the worker killed in the middle of each."""

import base64
import json
import subprocess

import pytest

from clusters.kube import kubeconfig
from tests.support.etcd import ETCDCTL
from tests.support.health import Operation, diagnosis
from tests.support.kubectl import Kubectl, program
from tests.support.traffic import Caller, api_servers
from tests.support.upgrade import CLUSTER
from tests.support.waiting import eventually
from tests.support.workloads import web_pods

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
LOADER = "/lib64/ld-linux-x86-64.so.2"


class Before:
    """Credentials, a pod and a snapshot from before any rotation."""

    def __init__(self, console, kubectl):
        kubectl("create", "clusterrolebinding", "pods", "--clusterrole=view", "--serviceaccount=default:default")
        kubectl("create", "secret", "generic", "kept", "--from-literal=word=before")
        metadata = {"name": "legacy", "annotations": {"kubernetes.io/service-account.name": "default"}}
        kubectl.create(
            {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": "kubernetes.io/service-account-token"}
        )
        self.tokens = [kubectl("create", "token", "default").strip(), eventually(lambda: legacy_token(kubectl))]
        self.pod = next(iter(web_pods(kubectl).values()))["metadata"]["name"]
        files = subprocess.check_output(["tar", "-ch", LOADER, "-C", program("kubectl").parent, "kubectl"])
        subprocess.run(kubectl.command("exec", "-i", self.pod, "--", "tar", "-xC/"), input=files, check=True)
        assert pod_reaches_the_api(kubectl, self.pod, f"{ACCOUNT}/ca.crt")
        # A running program keeps the authority that it read at its start.
        kubectl("exec", self.pod, "--", "cp", f"{ACCOUNT}/ca.crt", "/first-ca.crt")
        console.create(f"{CLUSTER}snapshots/", "before")
        console.until_phase(f"{CLUSTER}snapshots/before/", "Ready")


def legacy_token(kubectl):
    return base64.b64decode(kubectl.get("secret", "legacy").get("data", {}).get("token", "")).decode()


def accepts(console, token):
    connection = kubeconfig.read(console.kubectl("c").path.read_text())[1]
    text = kubeconfig.write("c", connection, "token", {"token": token})
    return Kubectl(console.folder / "with-token", text).can_list_pods()


def pod_reaches_the_api(kubectl, pod, authority):
    server = "--server=https://kubernetes.default.svc"
    script = f"/kubectl {server} --certificate-authority={authority} --token=$(cat {ACCOUNT}/token) get pods"
    return pod in kubectl.attempt("exec", pod, "--", "sh", "-c", script).stdout


def key_of_stored_secret(hosts):
    stored = json.loads(hosts["control-1"].run(f"{ETCDCTL} get /registry/secrets/default/kept -w json"))
    return base64.b64decode(stored["kvs"][0]["value"]).split(b":")[4].decode()


def rotate(console, kubectl, key):
    """Returns the plan's effects."""
    rotation = Operation.planned(console, action="RotateKeys", keys=[key])
    port = kubectl.get("service", "web")["spec"]["ports"][0]["nodePort"]
    with Caller([f"http://{ip}:{port}/" for ip in api_servers(console)]) as caller:
        rotation.post("approve")
        rotation.until_status(lambda status: status["plan"]["steps"][1]["state"] == "Running", 400)
        assert console.api.delete(rotation.route).status_code == 409
        eventually(lambda: console.get(CLUSTER)["status"]["phase"] == "Updating")
        console.kill_worker()
        status = rotation.until("Done", 900)
    print(f"The longest gap was {caller.longest_gap:.1f} s")
    assert caller.longest_gap < 5
    return " ".join(status["plan"]["effects"])


@pytest.fixture(scope="module")
def before(console, kubectl):
    return Before(console, kubectl)


def test_secrets_are_encrypted_with_a_new_key(console, kubectl, hosts, before):
    assert key_of_stored_secret(hosts) == "key1"
    rotate(console, kubectl, "encryption")
    assert key_of_stored_secret(hosts) == "key2"


def test_tokens_of_the_old_service_account_key_are_refused(console, kubectl, before):
    assert all(accepts(console, token) for token in before.tokens)
    assert "default/legacy" in rotate(console, kubectl, "serviceAccount")
    assert not any(accepts(console, token) for token in before.tokens)
    assert accepts(console, legacy_token(kubectl))


def test_certificates_of_the_old_authorities_are_refused(console, kubectl, hosts, before):
    hosts["control-1"].run("mkdir /root/old; cp /etc/moorage/pki/etcd.* /root/old")
    old_authority = hosts["web-1"].run("cat /etc/moorage/pki/kubernetes-ca.crt")
    assert "admin (the whole cluster)" in rotate(console, kubectl, "authorities")
    assert "logged in" in kubectl.refusal("get", "pods")
    assert (
        hosts["control-1"].attempt(f"{ETCDCTL.replace('=/etc/moorage/pki/etcd.', '=/root/old/etcd.')} get x").returncode
    )
    trust = console.kubectl("c").get("configmap", "extension-apiserver-authentication", "-n", "kube-system")["data"]
    assert old_authority not in trust["client-ca-file"]


def test_a_pod_that_was_never_restarted_still_reaches_the_api(console, before):
    kubectl = console.kubectl("c")
    assert pod_reaches_the_api(kubectl, before.pod, "/first-ca.crt")
    assert pod_reaches_the_api(kubectl, before.pod, f"{ACCOUNT}/ca.crt")


def test_no_host_took_a_rotation_for_drift(console, hosts):
    assert [
        each for name in hosts for each in diagnosis(console, name)["repairs"] if "etcd was" not in each["message"]
    ] == []


def test_a_snapshot_from_before_restores_and_brings_no_old_credential_back(console, hosts, before):
    console.kubectl("c")("delete", "secret", "kept")
    console.api.post(f"{CLUSTER}snapshots/before/restore/").raise_for_status()
    console.until_condition(CLUSTER, "Restored", "True", 400)
    console.until_nodes_ready("c", *hosts)
    kubectl = console.kubectl("c")
    assert base64.b64decode(kubectl.get("secret", "kept")["data"]["word"]) == b"before"
    assert key_of_stored_secret(hosts) == "key2"
    assert not any(accepts(console, token) for token in before.tokens)
    eventually(lambda: accepts(console, legacy_token(kubectl)))
    kubectl("rollout", "restart", "deployment/web")
    kubectl("rollout", "status", "deployment/web", "--timeout=180s")
