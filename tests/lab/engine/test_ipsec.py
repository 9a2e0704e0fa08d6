"""Two real clusters, linked by strongSwan."""

import socket

import pytest

from console.environment import SOURCE_ROOT
from nodes.drivers.local.hostctl.image import WEB_IMAGE
from tests.support.capture import capturing
from tests.support.console import ALL_ROLES, QUICK_NODE_LOSS, Console
from tests.support.health import PAUSE, UNPAUSE
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
CONNECTOR = {"nodeLabels": {"node-role.kubernetes.io/connector": ""}}
EDGE = {"nodeLabels": {"node-role.kubernetes.io/edge": ""}}
INLAND = {"kubeController": {"clusterCIDR": "10.52.0.0/16", "serviceClusterIPRange": "10.53.0.0/16"}}
BOTH = ["harbour.connector", "inland.connector"]
NODES = {"harbour": ("inner-1", "gate-1", "gate-2"), "inland": ("all-1", "far-1")}


class Pod:
    """A web server with a Service, on one node."""

    def __init__(self, kubectl, node):
        self.kubectl, self.name = kubectl, f"on-{node}"
        kubectl("run", self.name, f"--image={WEB_IMAGE}", f'--overrides={{"spec": {{"nodeName": "{node}"}}}}')
        kubectl("expose", "pod", self.name, "--port=8080")
        kubectl("wait", f"pod/{self.name}", "--for=condition=Ready", "--timeout=180s")
        self.address = kubectl.get("pod", self.name)["status"]["podIP"]
        self.service = kubectl.get("service", self.name)["spec"]["clusterIP"]

    def fetch(self, address, path=""):
        call = ("timeout", "5", "wget", "-qO-", f"http://{address}:8080/{path}")
        return self.kubectl.attempt("exec", self.name, "--", *call).stdout.strip()

    def reaches(self, other):
        return self.fetch(other.address) == other.name

    @property
    def last_caller(self):
        return self.kubectl("logs", self.name, "--tail=1")


class Mesh:
    def __init__(self, console):
        self.console, self.harbour, self.inland = console, console.kubectl("harbour"), console.kubectl("inland")
        self.inner, self.all, self.far = (
            Pod(self.harbour, "inner-1"),
            Pod(self.inland, "all-1"),
            Pod(self.inland, "far-1"),
        )

    def status(self, name):
        return self.console.get(f"edgeclusters/{name}/")["status"]

    def until_tunnels(self, name, *states):
        def states_now():
            return tuple(tunnel["state"] for tunnel in self.status(name)["tunnels"])

        eventually(lambda: states_now() == states, 200, lambda: self.status(name))
        return self.status(name)["tunnels"]

    def gateway(self):
        """Returns the name of the connector that runs harbour's tunnels."""
        hosts = {name: self.console.host("harbour", name) for name in ("gate-1", "gate-2")}
        [active] = [
            name for name, host in hosts.items() if not host.attempt("systemctl is-active moorage-ipsec").returncode
        ]
        return active

    def address(self, cluster, node):
        return self.console.nodes(cluster)[node]["status"]["rkeNode"]["address"]


@pytest.fixture(scope="module")
def mesh():
    with Console(MOORAGE_HOST_POLL_SECONDS="6") as console:
        pools = {"inner": ALL_ROLES, "gate": {"quantity": 2, **CONNECTOR}}
        console.start().add_cluster("harbour", pools, rkeConfig=QUICK_NODE_LOSS)
        console.add_cluster("inland", {"all": ALL_ROLES | CONNECTOR, "far": EDGE}, rkeConfig={"services": INLAND})
        for name in NODES:  # before their nodes exist, as when one manifest holds everything
            console.create("edgeclusters/", name, clusterName=name)
        console.create("communities/", "connectors", members=BOTH)
        for name, nodes in NODES.items():
            console.until_nodes_ready(name, *nodes)
        yield Mesh(console)
        assert "Traceback" not in console.output


def test_a_pod_reaches_a_pod_and_a_service_in_the_other_cluster_under_its_own_address(mesh):
    for name in NODES:
        mesh.until_tunnels(name, "Up")
    for caller, called in ((mesh.inner, mesh.all), (mesh.all, mesh.inner)):
        for address in (called.address, called.service):
            eventually(lambda: caller.fetch(address) == called.name, 60)  # noqa: B023
            assert f"{caller.address}]" in called.last_caller


def test_a_node_reaches_a_service_in_the_other_cluster(mesh):
    assert mesh.console.host("harbour", "inner-1").run(f"busybox wget -qO- {mesh.all.service}:8080") == "on-all-1\n"


def test_a_large_response_crosses_the_tunnel(mesh):
    mesh.inland("exec", "on-all-1", "--", "sh", "-c", "seq 200000 > /tmp/www/large")
    assert mesh.inner.fetch(mesh.all.address, "large").endswith("\n200000")


def test_an_edge_node_in_no_community_is_unreachable(mesh):
    assert not mesh.inner.reaches(mesh.far)


def test_only_encrypted_traffic_passes_between_the_connectors(mesh):
    gateway, peer = mesh.address("harbour", mesh.gateway()), mesh.address("inland", "all-1")
    with capturing(gateway) as packets:
        assert mesh.inner.reaches(mesh.all)
    between = [packet for packet in packets if packet.endpoints == {gateway, peer}]
    assert {(packet.protocol, packet.port) for packet in between} == {(socket.IPPROTO_UDP, 4500)}
    assert len([packet for packet in between if packet.payload[:4] != bytes(4)]) >= 6  # ESP, and not IKE
    # The same capture does show the answer, on its way inside the cluster.
    assert {frozenset(packet.endpoints) for packet in packets if b"on-all-1" in packet.payload} == {
        frozenset({gateway, mesh.address("harbour", "inner-1")})
    }


def test_an_edge_node_has_a_tunnel_of_its_own(mesh):
    mesh.console.create("communities/", "outposts", members=["harbour.connector", "inland.far-1"])
    mesh.until_tunnels("harbour", "Up", "Up")
    eventually(lambda: mesh.inner.reaches(mesh.far) and mesh.far.reaches(mesh.inner), 60)
    assert f"{mesh.inner.address}]" in mesh.far.last_caller


def test_taking_the_endpoint_out_of_the_community_cuts_its_link_alone(mesh):
    mesh.console.patch("communities/connectors/", members=BOTH[:1])
    assert mesh.until_tunnels("harbour", "Up")[0]["peer"] == "inland.far-1"
    mesh.until_tunnels("inland", "Up")
    assert not (mesh.inner.reaches(mesh.all) or mesh.all.reaches(mesh.inner) or mesh.inner.fetch(mesh.all.service))
    assert mesh.inner.reaches(mesh.far)
    mesh.console.patch("communities/connectors/", members=BOTH)
    eventually(lambda: mesh.inner.reaches(mesh.all), 120)


def test_a_tunnel_that_is_down_says_why_and_leaks_nothing(mesh):
    peer = mesh.console.host("inland", "all-1")
    peer.run(f"{PAUSE}; systemctl stop moorage-ipsec")
    assert "No answer from" in mesh.until_tunnels("harbour", "Down", "Up")[0]["message"]
    assert "not running" in mesh.until_tunnels("inland", "Down", "Up")[0]["message"]
    peer.run(f"ip route add default via {mesh.address('harbour', 'inner-1')}")
    assert "No route to host" in peer.attempt(f"ip route get {mesh.inner.address}").stderr
    peer.run("ip route delete default")


def test_tunnels_recover_without_the_console(mesh):
    gateway, peer = mesh.console.host("harbour", mesh.gateway()), mesh.console.host("inland", "all-1")
    mesh.console.stop()
    gateway.run("systemctl kill --signal=KILL moorage-ipsec")
    peer.run(f"{UNPAUSE}; systemctl start moorage-ipsec")
    eventually(lambda: mesh.inner.reaches(mesh.all) and mesh.inner.reaches(mesh.far), 120)
    gateway.run("nft flush ruleset; ip route flush table 8472; ip rule delete table 8472")
    listing = "ip rule; ip route show table 8472; nft list tables"
    eventually(lambda: all(word in gateway.run(listing) for word in ("lookup 8472", "ipsec0", "moorage-edge")), 60)
    eventually(lambda: mesh.inner.reaches(mesh.all) and mesh.inner.reaches(mesh.far), 60)
    mesh.console.start()


def test_revoked_certificates_are_replaced(mesh):
    host = mesh.console.host("inland", "all-1")
    before = host.run("cat /etc/swanctl/moorage/x509/own.pem")
    mesh.console.api.post("edgeclusters/inland/revoke/").raise_for_status()
    eventually(lambda: host.run("cat /etc/swanctl/moorage/x509/own.pem") != before, 120)
    eventually(lambda: mesh.inner.reaches(mesh.all) and mesh.inner.reaches(mesh.far), 120)
    assert host.run("stat -c %a /etc/swanctl/moorage/private/own.pem") == "600\n"


def test_the_other_connector_takes_over_from_one_that_loses_power(mesh):
    lost = mesh.gateway()
    mesh.console.host("harbour", lost).lose_power()
    eventually(lambda: mesh.console.node_phases("harbour")[lost] == "PoweredOff", 200)
    eventually(lambda: mesh.inner.reaches(mesh.all) and mesh.far.reaches(mesh.inner), 200)

    mesh.console.api.post(f"clusters/harbour/nodes/{lost}/poweron/").raise_for_status()
    mesh.console.until_nodes_ready("harbour", *NODES["harbour"])
    mesh.console.until_phase("edgeclusters/harbour/", "Ready")
    assert mesh.gateway() != lost
    eventually(lambda: mesh.inner.reaches(mesh.all), 60)


def traces_on(host):
    listing = "ip rule; nft list tables; ip link; ls /etc/systemd/system /etc/moorage /etc/swanctl /etc/strongswan.d"
    found = set(host.attempt(listing).stdout.split())
    assert "lo:" in found
    return found & {
        "8472",
        "220",
        "moorage-edge",
        "ipsec0:",
        "links",
        "moorage-tunnels.service",
        "moorage-routes.service",
    }


def test_uninstalling_leaves_nothing_of_the_tunnels_on_a_host(mesh):
    far = mesh.console.host("inland", "far-1")
    assert len(traces_on(far)) == 7
    far.run((SOURCE_ROOT / "nodes/hostprep/uninstall.sh").read_text())
    assert not traces_on(far)


def test_unlinking_leaves_nothing_on_any_host(mesh):
    mesh.console.delete("edgeclusters/inland/")
    mesh.until_tunnels("harbour")
    for cluster, nodes in NODES.items():
        assert not any(traces_on(mesh.console.host(cluster, node)) for node in nodes)
