import pytest

from clusters.pki import certificates
from tests.support.traffic import api_servers
from tests.support.upgrade import CLUSTER
from tests.support.waiting import eventually
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
PKI = "/etc/moorage/pki"


def replace_certificate(console, node, unit, request):
    control, host = console.host("c", "control-1"), console.host("c", node)
    authority = certificates.KeyPair(
        certificate=control.run(f"cat {PKI}/kubernetes-ca.crt"), key=control.run(f"cat {PKI}/kubernetes-ca.key")
    )
    pair = certificates.issue(authority, request)
    host.write(f"{PKI}/{unit}.key", pair.key)
    host.write(f"{PKI}/{unit}.crt", pair.certificate)
    host.run(f"systemctl restart {unit}")


def complaint(console):
    return console.until_condition(CLUSTER, "CertificatesValid", "False")["message"]


def test_a_certificate_that_expires_soon_is_named(console):
    console.patch(CLUSTER, rkeConfig={"renewCertificates": False})
    request = certificates.Request("system:node:web-1", "system:nodes", names=("localhost",), days=3)
    replace_certificate(console, "web-1", "kubelet", request)
    console.api.post(f"{CLUSTER}readcertificates/")
    assert "kubelet on web-1 expires on" in complaint(console)


def test_an_expired_certificate_is_named_although_the_api_is_unavailable(console):
    request = certificates.Request("kube-apiserver", names=(api_servers(console)[0],), days=0)
    replace_certificate(console, "control-1", "kube-apiserver", request)
    ready = conditions(console.until_phase(CLUSTER, "Unavailable"))["Ready"]
    assert ready["reason"] in ("UntrustedCertificate", "Unreachable")
    console.api.post(f"{CLUSTER}readcertificates/")
    eventually(lambda: "kube-apiserver on control-1 expired" in complaint(console))


def test_a_rotation_replaces_expired_certificates(console):
    console.api.post(f"{CLUSTER}rotatecertificates/")
    console.until_condition(CLUSTER, "CertificatesValid", "True")
    console.until_nodes_ready("c", "control-1", "web-1")
    assert console.get("events/?search=kubelet on web-1")["count"]
