"""A built cluster gains load balancers, changes their address and loses them."""

import asyncio

import pytest

from console.core.net import ssh
from nodes.hostprep import packages
from nodes.ssh.shell import Shell
from tests.support.balancers import CLUSTER, holds, neighbour, states, until_states
from tests.support.console import CONTROL, Console
from tests.support.foreign import ForeignHost, public
from tests.support.health import PAUSE, UNPAUSE
from tests.support.waiting import eventually
from tests.support.world import conditions, new_key

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
# These tests restart API servers every few seconds. Kubernetes can then miss heartbeats for long enough to mark a
# healthy control plane NotReady, and Moorage rightly refuses to remove the other one. No node really fails here.
SERVICES = {"kubeController": {"extraArgs": {"node-monitor-grace-period": "10m"}}}
# Purges keepalived from the host, and offers it again, with its install scripts, from a local apt source.
REPACK = """
mkdir -p /srv/repo /tmp/deb/DEBIAN
dpkg -s keepalived | sed '/^Status:/d; /^Conffiles:/,/^[^ ]/{/^Conffiles:/d; /^ /d}' > /tmp/deb/DEBIAN/control
cp /var/lib/dpkg/info/keepalived.postinst /tmp/deb/DEBIAN/postinst
cp --parents /usr/sbin/keepalived /lib/systemd/system/keepalived.service /etc/init.d/keepalived /tmp/deb
dpkg-deb -Znone --build /tmp/deb /srv/repo/keepalived.deb
cd /srv/repo
cp /tmp/deb/DEBIAN/control Packages
printf 'Filename: ./keepalived.deb\\nSize: %s\\n' "$(stat -c %s keepalived.deb)" >> Packages
echo "SHA256: $(sha256sum keepalived.deb | cut -d ' ' -f 1)" >> Packages
rm -f /etc/apt/sources.list.d/*; echo 'deb [trusted=yes] file:/srv/repo ./' > /etc/apt/sources.list
systemctl unmask keepalived; dpkg --purge keepalived; systemctl daemon-reload
mkdir -p /etc/keepalived; echo 'global_defs {\n}' > /etc/keepalived/keepalived.conf
"""


@pytest.fixture(scope="module")
def console():
    with Console() as shared:
        shared.start().build_cluster("c", {"control": CONTROL}, rkeConfig={"services": SERVICES})
        yield shared


@pytest.fixture(scope="module")
def own(console):
    """A host on the cluster's network that the console did not create."""
    key, host_key = new_key(), new_key()
    keys = {"authorized_key": public(key), "host_key": host_key}
    created = console.hostctl("create", name="balancer", hostname="own", route_out=False, **keys)
    host = ForeignHost(console.home / "hosts" / "balancer", created["address"], key, host_key)
    eventually(host.answers, 120)
    return host


def virtual_address(host, number):
    return f"{host.address.rpartition('.')[0]}.{240 + number}"


def server(kubectl):
    return kubectl("config", "view", "--minify", "-o=jsonpath={..server}")


def until_served(console, address):
    def is_served():
        status = console.get(CLUSTER)["status"]
        is_up = status["phase"] in ("Ready", "Degraded")  # it is Degraded while it has no worker
        is_settled = is_up and not status["rollout"] and status.get("loadBalancerMac")
        return is_settled and status["loadBalancerVip"] == address

    eventually(is_served, 300, lambda: console.log_text("c"))
    kubectl = console.kubectl("c")
    assert server(kubectl) == f"https://{address}:6443"
    eventually(kubectl.can_list_nodes)
    return kubectl


def restart_api_server(console, kubectl, node):
    address = console.nodes("c")[node]["status"]["rkeNode"]["address"]
    console.host("c", node).run("systemctl restart kube-apiserver")
    eventually(lambda: kubectl.attempt(f"--context=c-{address}", "get", "--raw=/readyz").returncode == 0)


def test_a_missing_package_is_installed_and_its_own_service_neither_starts_nor_stays_enabled(own):
    own.run(REPACK)
    logged = []

    async def log(text):
        logged.append(text)

    async def require():
        with Shell(ssh.Hop(address=own.address, user="moorage", key=own.key, trusted=True)) as shell:
            await packages.require(shell, {"apt": ["keepalived"]}, ["keepalived"], log, services=["keepalived.service"])

    for _ in range(2):
        asyncio.run(require())
    assert logged == ["Installing keepalived with apt"]
    shown = own.run("systemctl show --property=UnitFileState,ExecMainPID,ActiveState keepalived").split()
    assert sorted(shown) == ["ActiveState=inactive", "ExecMainPID=0", "UnitFileState=disabled"]


def test_an_address_that_is_in_use_is_not_taken(console, own):
    taken = virtual_address(own, 0)
    own.disk_before = own.disk()
    console.host("c", "control-1").run(f"ip address add {taken}/32 dev eth0")
    console.patch(CLUSTER, rkeConfig={"loadBalancerVip": taken}, approvedPlan="any")
    login = {"address": own.address, "user": "moorage", "sshKey": own.key}
    console.create(f"{CLUSTER}nodes/", "own", customConfig=login, loadBalancer=True)

    def updated():
        return conditions(console.nodes("c")["own"]).get("Updated", {})

    def refusal():
        condition = updated()
        return condition["message"] if condition.get("reason") == "AddressInUse" else None

    assert f"{taken} is in use by 02:4d:" in eventually(refusal, 300, lambda: console.log_text("c"))
    assert not holds(own, taken)


def test_a_free_address_is_served_by_a_tainted_load_balancer(console, own):
    console.patch(CLUSTER, rkeConfig={"loadBalancerVip": virtual_address(own, 1)})
    kubectl = until_served(console, virtual_address(own, 1))
    taints = kubectl.get("node", "own")["spec"]["taints"]
    assert {"key": "node-role.kubernetes.io/load-balancer", "effect": "NoSchedule"} in taints


def test_a_control_plane_joins_as_a_standby_load_balancer_and_restarts_nothing_on_the_active_one(console, own):
    pool = {"nodeTemplateName": "this-machine", "controlPlane": True, "loadBalancer": True}
    started = own.run("systemctl show --property=InvocationID moorage-haproxy moorage-keepalived")
    console.create(f"{CLUSTER}nodepools/", "both", **pool)
    console.until_nodes_ready("c", "control-1", "own", "both-1")
    assert until_states(console, "Active", "Standby")["activeLoadBalancer"] == "own"
    # The new node is Ready before the load balancers are told about its API server.
    eventually(lambda: own.run("grep -c '^    server ' /etc/moorage/haproxy.cfg") == "2\n")
    assert own.run("systemctl show --property=InvocationID moorage-haproxy moorage-keepalived") == started


def test_a_removed_load_balancer_is_cleaned_and_hands_over_the_address(console, own):
    console.delete(f"{CLUSTER}nodes/own/")
    assert own.disk() == own.disk_before
    assert not holds(own, virtual_address(own, 1)) and own.attempt("pgrep 'haproxy|keepalived'").returncode == 1
    until_served(console, virtual_address(own, 1))
    assert console.get(CLUSTER)["status"]["loadBalancerMac"] == neighbour(virtual_address(own, 1))


def test_on_a_control_plane_the_address_leads_to_haproxy_and_not_to_its_own_api_server(console):
    kubectl = console.kubectl("c")
    console.host("c", "both-1").run(f"{PAUSE}; systemctl stop kube-apiserver")
    eventually(kubectl.can_list_nodes)
    restart_api_server(console, kubectl, "both-1")


def test_the_redirect_to_haproxy_comes_back_after_a_flushed_ruleset(console):
    host = console.host("c", "both-1")
    host.run(f"{UNPAUSE}; nft flush ruleset")
    eventually(lambda: "dnat" in host.attempt("nft list table ip moorage-balancer").stdout, 60)


def test_the_cluster_stays_available_while_its_api_servers_restart_in_turn(console):
    def outages():
        events = console.get("events/?kind=Cluster")["items"]
        return {event["metadata"]["uid"] for event in events if event["spec"]["reason"] == "Unavailable"}

    kubectl, before = console.kubectl("c"), outages()
    for node in ("control-1", "both-1", "control-1"):
        restart_api_server(console, kubectl, node)
    assert outages() <= before


def test_a_new_address_replaces_the_old_one(console, own):
    console.patch(CLUSTER, rkeConfig={"loadBalancerVip": virtual_address(own, 2)})
    until_served(console, virtual_address(own, 2))
    assert not holds(console.host("c", "both-1"), virtual_address(own, 1))


def test_without_load_balancers_kubeconfigs_name_the_api_server_again(console):
    # A control plane may be removed only while the other one is Ready.
    console.until_nodes_ready("c", "control-1", "both-1")
    console.delete(f"{CLUSTER}nodepools/both/")
    console.until_nodes_ready("c", "control-1")
    assert not states(console) and not console.get(CLUSTER)["status"].get("loadBalancerVip")
    kubectl = console.kubectl("c")
    assert server(kubectl) == console.get(CLUSTER)["status"]["apiEndpoint"] and kubectl.can_list_nodes()
