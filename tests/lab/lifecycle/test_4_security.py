import base64
import ssl

import httpx2 as httpx
import pytest

from tests.support.traffic import Writer, api_servers
from tests.support.units import certificate_serials, invocations, restarted_since, served_certificate
from tests.support.upgrade import CLUSTER
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.ordered]


def test_an_administrators_kubeconfig_is_personal_and_not_in_system_masters(kubectl):
    identity = kubectl("auth", "whoami")
    assert "system:masters" not in identity
    assert "moorage:admin:" in identity


@pytest.mark.parametrize("route", ["6443/api", "10250/pods"], ids=["API server", "kubelet"])
def test_anonymous_requests_are_refused(console, route):
    trust = ssl.create_default_context(cadata=console.get(CLUSTER)["status"]["caCert"])
    with httpx.Client(verify=trust, trust_env=False) as anonymous:
        assert anonymous.get(f"https://{api_servers(console)[0]}:{route}").status_code == 401


def test_etcd_requires_a_client_certificate(console):
    [address] = api_servers(console)
    with httpx.Client(verify=False, trust_env=False) as anonymous, pytest.raises(httpx.TransportError):
        anonymous.get(f"https://{address}:2379/version")


def test_a_node_cannot_give_itself_a_role(kubectl):
    as_node = ("--as=system:node:web-1", "--as-group=system:nodes")
    assert "is not allowed to" in kubectl.attempt(*as_node, "label", "node", "web-1", "kubernetes.io/role=a").stderr


def test_secrets_are_encrypted_at_rest(console, kubectl):
    kubectl("create", "secret", "generic", "at-rest", "--from-literal=word=plain-to-see")
    kubectl("create", "configmap", "in-the-clear", "--from-literal=word=not-a-secret")
    on_disk = console.host("c", "control-1").run("grep -raohE 'plain-to-see|not-a-secret' /var/lib/etcd")
    assert set(on_disk.split()) == {"not-a-secret"}
    assert base64.b64decode(kubectl.get("secret", "at-rest")["data"]["word"]) == b"plain-to-see"


def test_a_local_host_has_no_default_route(console):
    assert console.host("c", "web-1").run("ip route show default") == ""


def test_only_root_can_read_the_files_on_a_host(console):
    assert console.host("c", "web-1").run("find /etc/moorage -type f -perm /077") == ""


def test_a_disabled_user_loses_their_kubeconfig_for_good(console):
    console.create("users/", "second", superuser=True)
    api = console.client("second")
    theirs = console.kubectl("c", api)
    assert theirs.can_list_nodes()
    console.patch("users/second/", enabled=False)
    eventually(lambda: not theirs.can_list_nodes())
    console.patch("users/second/", enabled=True)
    eventually(lambda: console.api.get("clusters/c/accessgrants/second/").status_code == 404)
    assert console.kubectl("c", api).can_list_nodes()
    assert not theirs.can_list_nodes()


def test_a_certificate_rotation_restarts_nothing_and_fails_no_write(console, kubectl):
    def unchanged():
        return {key for key, _ in certificate_serials(console).items() & before.items()}

    [address] = api_servers(console)
    before, units = certificate_serials(console), invocations(console)
    assert before["control-1", "kube-apiserver"] == f"{served_certificate(address, 6443).serial_number:x}"
    with Writer(kubectl, lambda: [address]) as writer:
        assert console.api.post(f"{CLUSTER}rotatecertificates/").status_code == 202
        authorities = {("", f"{name}-ca") for name in ("kubernetes", "etcd", "front-proxy")}
        eventually(lambda: unchanged() == authorities, 120, unchanged)
        written = len(writer.written)
        eventually(lambda: len(writer.written) > written + 10)
    assert (writer.failures, writer.lost(), restarted_since(console, units)) == (0, set(), set())
    served = served_certificate(address, 6443)
    assert certificate_serials(console)["control-1", "kube-apiserver"] == f"{served.serial_number:x}"
