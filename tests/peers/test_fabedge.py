"""FabEdge's operator as a member of a whole console. Its cluster is a real API server, whose nodes have no kubelets."""

import base64
import re

import pytest
import yaml
from cryptography import x509

from tests.clusters.edge.meshes import connector
from tests.support.api_server import ApiServer
from tests.support.console import Console
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.ordered]
OPERATOR, ROUTE = "fabedge/operator", "edgeclusters/inland/"
SECONDS = 120


class Inland:
    def __init__(self, peers, console, server):
        self.peers, self.console, self.kubectl = peers, console, server.kubectl

    def start(self, *flags):
        if OPERATOR in self.peers.processes:
            self.peers.stop(OPERATOR)
        return self.peers.start(
            OPERATOR,
            "--cluster=inland",
            "--cluster-role=member",
            f"--api-server-address={self.issued['server']}",
            f"--init-token={self.issued['token']}",
            "--cni-type=flannel",
            "--cluster-cidr=10.60.0.0/16",
            "--connector-subnets=10.61.0.0/16",
            "--connector-public-addresses=192.0.2.60",
            *flags,
            KUBECONFIG=str(self.kubectl.path),
        )

    def issue_token(self):
        self.issued = self.console.api.post(f"{ROUTE}token/").json()

    def add_node(self, name, number, labels=None):
        status = {"addresses": [{"type": "InternalIP", "address": f"192.168.60.{number}"}]}
        body = {"metadata": {"name": name, "labels": labels}, "spec": {"podCIDR": f"10.60.{number}.0/24"}}
        self.kubectl.create({"apiVersion": "v1", "kind": "Node", **body, "status": status})

    def until(self, probe):
        return eventually(probe, SECONDS, lambda: f"{self.console.get(ROUTE)}\n{self.peers.log(OPERATOR)[-3000:]}")

    def data(self, kind, name):
        found = self.kubectl.get("-n", "fabedge", kind)["items"]
        return next((each["data"] for each in found if each["metadata"]["name"] == name), {})

    def certificate(self, secret):
        data = self.until(lambda: self.data("secrets", secret))
        own, authority = (x509.load_pem_x509_certificate(base64.b64decode(data[key])) for key in ("tls.crt", "ca.crt"))
        own.verify_directly_issued_by(authority)
        return own

    def peers_of(self, config_map):
        tunnels = yaml.safe_load(self.data("configmaps", config_map).get("tunnels.yaml", "{}"))
        return {peer["name"]: peer for peer in tunnels.get("peers") or []}

    @property
    def spec(self):
        return self.console.get(ROUTE)["spec"]


@pytest.fixture(scope="module")
def inland(peers, tmp_path_factory):
    definitions = peers.path("fabedge/crds")
    with ApiServer(tmp_path_factory.mktemp("inland")) as server, Console() as console:
        server.kubectl("create", "-f", definitions)
        server.kubectl("create", "namespace", "fabedge")
        server.kubectl("-n", "fabedge", "create", "serviceaccount", "fabedge-agent")
        console.start().create("edgeclusters/", "inland")
        yield Inland(peers, console, server)


def test_it_enrols_and_reports_its_connector(inland):
    inland.add_node("cloud", 1)
    inland.issue_token()
    inland.start()
    inland.until(lambda: inland.console.get(ROUTE)["status"]["phase"] == "Active")
    assert inland.spec["cidrs"] == ["10.60.0.0/16", "10.61.0.0/16"]
    subnets = ["10.61.0.0/16", "10.60.1.0/24"]
    expected = connector("inland", 60, subnets=subnets)
    assert [{key: each[key] for key in expected} for each in inland.spec["endpoints"]] == [expected]
    assert inland.certificate("connector-tls").subject.rfc4514_string() == "CN=inland.connector,O=fabedge.io,C=CN"


def test_its_connector_gets_the_peers_of_its_communities(inland):
    harbour = connector("harbour", 1, port=4500)
    inland.console.create("edgeclusters/", "harbour", cidrs=harbour["subnets"], endpoints=[harbour])
    inland.console.create("communities/", "all", members=["inland.connector", "harbour.connector"])
    assert inland.until(lambda: inland.peers_of("connector-config")) == {"harbour.connector": harbour}


def test_an_edge_node_gets_its_certificate_although_it_is_never_reported(inland):
    inland.add_node("kiosk", 2, {"node-role.kubernetes.io/edge": ""})
    names = inland.certificate("fabedge-agent-tls-kiosk").extensions.get_extension_for_class(
        x509.SubjectAlternativeName
    )
    assert list(names.value) == [x509.DNSName("inland.kiosk")]
    assert "inland.connector" in inland.until(lambda: inland.peers_of("fabedge-agent-config-kiosk"))
    inland.add_node("second", 3)
    inland.until(lambda: "192.168.60.3" in inland.spec["endpoints"][0]["nodeSubnets"])
    assert [each["name"] for each in inland.spec["endpoints"]] == ["inland.connector"]


def test_it_restarts_with_its_used_token_and_keeps_its_certificates(inland):
    signed = inland.console.get(f"{ROUTE}certificates/")["items"]
    inland.start("--connector-subnets=10.60.0.0/16,fd00:60::/112", "--connector-public-port=4500")
    inland.until(lambda: inland.spec["endpoints"][0].get("port") == 4500)
    assert inland.spec["cidrs"] == ["10.60.0.0/16", "10.61.0.0/16", "fd00:60::/112"]
    assert len(signed) == len(inland.console.get(f"{ROUTE}certificates/")["items"]) == 3


def test_a_refused_report_is_explained_on_both_sides(inland):
    inland.start("--connector-subnets=10.101.0.0/16")
    assert "of 'harbour'" in inland.console.until_condition(ROUTE, "Reporting", "False", SECONDS)["message"]
    inland.until(lambda: "of 'harbour'" in inland.peers.log(OPERATOR))


def test_with_calico_it_makes_a_pool_for_each_range_of_the_other_clusters(inland):
    def ranges():
        return {each["spec"]["cidr"] for each in inland.kubectl.get("ippools")["items"]}

    inland.start("--cni-type=calico", "--edge-pod-cidr=10.62.0.0/16")
    inland.until(lambda: ranges() == {"10.62.0.0/16", "10.101.0.0/16"})


def test_after_a_revocation_it_is_told_how_to_enrol_again(inland):
    inland.start()
    inland.until(lambda: inland.console.get(ROUTE)["status"]["phase"] == "Active")
    revoked = inland.certificate("connector-tls")
    inland.console.api.post(f"{ROUTE}revoke/", json={}).raise_for_status()
    remedy = inland.until(lambda: re.search(r"is revoked\. Delete .*", inland.peers.log(OPERATOR)))
    assert "api-client-tls" in remedy[0]
    inland.peers.stop(OPERATOR)
    inland.kubectl("-n", "fabedge", "delete", "secret", "--selector=fabedge.io/created-by=fabedge-operator")
    inland.issue_token()
    inland.start("--connector-public-addresses=vpn.example.org")
    inland.until(lambda: "vpn.example.org" in inland.spec["endpoints"][0]["publicAddresses"])
    assert inland.certificate("connector-tls") != revoked


def test_a_peer_that_leaves_the_community_leaves_its_connector(inland):
    inland.until(lambda: "harbour.connector" in inland.peers_of("connector-config"))
    inland.console.delete("communities/all/")
    inland.until(lambda: "harbour.connector" not in inland.peers_of("connector-config"))
    assert "Traceback" not in inland.console.output
