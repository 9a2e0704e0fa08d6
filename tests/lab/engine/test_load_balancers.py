"""Two load balancers in front of a cluster that a site's file describes, on real hosts. The tests follow each other."""

import asyncio
import base64

import pytest

from console.core.net import ssh
from console.environment import Environment
from nodes.ssh.shell import Shell
from tests.support.balancers import CLUSTER, holds, neighbour, offered_address, states, until_states
from tests.support.console import Console, require_local_hosts
from tests.support.foreign import public
from tests.support.waiting import eventually
from tests.support.world import new_key

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
KEY = new_key()
MANIFEST = b"{apiVersion: v1, kind: ConfigMap, metadata: {name: greeting}}"
FILE = f"""
apiVersion: moorage.io/site-v1
kind: Kubernetes
name: c
properties:
  cluster: {{version: v1.34}}
  network:
    pidCidr: 10.70.0.0/16
    clusterCidr: 10.71.0.0/16
    controlPlaneCidr: {Environment.read().local_network}
    loadBalancerVip: ADDRESS
  compute:
    cri: containerd
    nodeTemplate: this-machine
    ssh: {{publicKey: {{keyData: {public(KEY)}}}}}
    nodePools:
      - {{nodeType: ControlPlane, replicas: 1}}
      - {{nodeType: LinuxWorker, replicas: 1}}
      - {{nodeType: LoadBalancer, replicas: 2, name: lb}}
  deploymentManifest: {base64.b64encode(MANIFEST).decode()}
"""


def apply(console, address):
    return console.api.post("apply/", content=FILE.replace("ADDRESS", str(address)))


@pytest.fixture(scope="module")
def console():
    require_local_hosts()
    with Console() as shared:
        answer = apply(shared, offered_address(apply(shared.start(), "").text))
        assert answer.is_success, answer.text
        shared.until_nodes_ready("c", "control-1", "worker-1", "lb-1", "lb-2")
        until_states(shared, "Active", "Standby")
        yield shared


@pytest.fixture(scope="module")
def kubectl(console):
    return console.kubectl("c")


def other(name):
    return {"lb-1": "lb-2", "lb-2": "lb-1"}[name]


def test_a_sites_file_is_now_a_running_cluster(console, kubectl):
    console.until_phase(f"{CLUSTER}addons/deployment-manifest/", "Ready")
    assert kubectl("get", "configmap", "greeting", "-o=name") == "configmap/greeting\n"
    assert kubectl.get("service", "kubernetes")["spec"]["clusterIP"] == "10.71.0.1"
    assert kubectl.get("node", "worker-1")["spec"]["podCIDR"].startswith("10.70.")

    async def sign_in(address):
        with Shell(ssh.Hop(address=address, user="moorage", key=KEY, trusted=True)) as shell:
            return await shell.run("hostname")

    assert asyncio.run(sign_in(console.nodes("c")["worker-1"]["status"]["rkeNode"]["address"])) == "worker-1\n"
    again = apply(console, console.get(CLUSTER)["status"]["loadBalancerVip"])
    assert {each["action"] for each in again.json()["items"]} == {"unchanged"}


def test_kubectl_keeps_working_through_the_virtual_address_when_the_active_load_balancer_loses_power(console, kubectl):
    before = console.get(CLUSTER)["status"]
    address, first = before["loadBalancerVip"], before["activeLoadBalancer"]
    assert kubectl("config", "view", "--minify", "-o=jsonpath={..server}") == f"https://{address}:6443"
    kubectl("create", "configmap", "before")
    assert before["loadBalancerMac"] == neighbour(address)

    console.host("c", first).lose_power()
    eventually(kubectl.can_list_nodes)
    kubectl("create", "configmap", "after")
    assert kubectl("get", "configmaps", "before", "after", "-o=name").split() == ["configmap/before", "configmap/after"]
    after = until_states(console, "Active", "Down")
    assert (after["loadBalancerVip"], after["activeLoadBalancer"]) == (address, other(first))
    assert after["loadBalancerMac"] == neighbour(address) != before["loadBalancerMac"]

    # It comes back by itself, and leaves the address where it is.
    console.api.post(f"{CLUSTER}nodes/{first}/poweron/").raise_for_status()
    assert until_states(console, "Active", "Standby")["activeLoadBalancer"] == other(first)


def test_new_certificates_cut_no_connection(console, kubectl):
    host = console.host("c", console.get(CLUSTER)["status"]["activeLoadBalancer"])
    loaded = lambda: host.run("cat /run/moorage-haproxy/client.pem")  # noqa: E731
    before = loaded()
    with kubectl.running("get", "configmaps", "before", "--watch", "-o=jsonpath={.data.a}{'\\n'}") as watch:
        watch.stdout.readline()
        console.api.post(f"{CLUSTER}rotatecertificates/").raise_for_status()
        eventually(lambda: loaded() != before and host.run("pgrep -c haproxy") == "3\n")  # the old worker stays
        kubectl("patch", "configmap", "before", "--patch", '{"data": {"a": "seen"}}')
        assert watch.stdout.readline() == "seen\n"


def test_a_host_whose_haproxy_hangs_gives_up_the_address_and_the_console_needs_none(console, kubectl):
    status = console.get(CLUSTER)["status"]
    address, first = status["loadBalancerVip"], status["activeLoadBalancer"]
    hung, heir = console.host("c", first), console.host("c", other(first))
    hung.run("systemctl kill --signal=STOP moorage-haproxy")
    eventually(lambda: states(console) == {first: "Down", other(first): "Active"}, 120, lambda: states(console))
    assert (holds(hung, address), holds(heir, address), kubectl.can_list_nodes()) == (False, True, True)

    heir.run("systemctl stop moorage-haproxy")
    status = until_states(console, "Down", "Down")
    assert (status["phase"], status.get("loadBalancerMac", "")) == ("Ready", "")
    assert not kubectl.can_list_nodes()
    assert console.proxied(console.api, clusterName="c").can_list_nodes()
    direct = console.nodes("c")["control-1"]["status"]["rkeNode"]["address"]
    assert "node/lb-1" in kubectl(f"--context=c-{direct}", "get", "nodes", "-o=name")

    hung.run("systemctl kill --signal=CONT moorage-haproxy")
    eventually(kubectl.can_list_nodes)
