"""Two load balancers in front of a cluster that a site's file describes, on real hosts."""

import asyncio
import base64

import pytest

from console.core.net import ssh
from console.environment import Environment
from nodes.ssh.shell import Shell
from tests.support.balancers import CLUSTER, holds, neighbour, offered_address, states, until_states
from tests.support.console import Console
from tests.support.foreign import public
from tests.support.health import PAUSE
from tests.support.waiting import eventually
from tests.support.world import new_key

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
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
    with Console(MOORAGE_HOST_POLL_SECONDS="4") as shared:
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


def test_a_site_file_becomes_a_cluster_with_its_manifest_and_ranges(console, kubectl):
    console.until_phase(f"{CLUSTER}addons/deployment-manifest/", "Ready")
    assert kubectl("get", "configmap", "greeting", "-o=name") == "configmap/greeting\n"
    assert kubectl.get("service", "kubernetes")["spec"]["clusterIP"] == "10.71.0.1"
    assert kubectl.get("node", "worker-1")["spec"]["podCIDR"].startswith("10.70.")


def test_the_site_files_ssh_key_opens_the_hosts(console):
    async def sign_in(address):
        with Shell(ssh.Hop(address=address, user="moorage", key=KEY, trusted=True)) as shell:
            return await shell.run("hostname")

    assert asyncio.run(sign_in(console.nodes("c")["worker-1"]["status"]["rkeNode"]["address"])) == "worker-1\n"


def test_applying_the_file_again_changes_nothing(console):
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


def test_a_load_balancer_that_returns_leaves_the_address_where_it_is(console):
    active = console.get(CLUSTER)["status"]["activeLoadBalancer"]
    console.api.post(f"{CLUSTER}nodes/{other(active)}/poweron/").raise_for_status()
    assert until_states(console, "Active", "Standby")["activeLoadBalancer"] == active


def test_new_certificates_cut_no_connection(console, kubectl):
    host = console.host("c", console.get(CLUSTER)["status"]["activeLoadBalancer"])

    def loaded():
        return host.run("cat /run/moorage-haproxy/client.pem")

    before = loaded()
    with kubectl.running("get", "configmaps", "before", "--watch", "-o=jsonpath={.data.a}{'\\n'}") as watch:
        watch.stdout.readline()
        console.api.post(f"{CLUSTER}rotatecertificates/").raise_for_status()
        eventually(lambda: loaded() != before and host.run("pgrep -c haproxy") == "3\n")  # the old worker stays
        kubectl("patch", "configmap", "before", "--patch", '{"data": {"a": "seen"}}')
        assert watch.stdout.readline() == "seen\n"


def test_a_host_whose_haproxy_hangs_gives_up_the_address(console, kubectl):
    status = console.get(CLUSTER)["status"]
    address, first = status["loadBalancerVip"], status["activeLoadBalancer"]
    hung, standby = console.host("c", first), console.host("c", other(first))
    hung.run("systemctl kill --signal=STOP moorage-haproxy")
    eventually(lambda: states(console) == {first: "Down", other(first): "Active"}, 120, lambda: states(console))
    assert (holds(hung, address), holds(standby, address), kubectl.can_list_nodes()) == (False, True, True)


def test_with_every_load_balancer_down_the_console_and_direct_contexts_still_work(console, kubectl):
    active = console.get(CLUSTER)["status"]["activeLoadBalancer"]
    console.host("c", active).run(f"{PAUSE}; systemctl stop moorage-haproxy")
    status = until_states(console, "Down", "Down")
    assert (status["phase"], status.get("loadBalancerMac", "")) == ("Ready", "")
    assert not kubectl.can_list_nodes()
    assert console.proxied(console.api, clusterName="c").can_list_nodes()
    direct = console.nodes("c")["control-1"]["status"]["rkeNode"]["address"]
    assert "node/lb-1" in kubectl(f"--context=c-{direct}", "get", "nodes", "-o=name")

    console.host("c", other(active)).run("systemctl kill --signal=CONT moorage-haproxy")
    eventually(kubectl.can_list_nodes)
