import pytest

from tests.support.health import until_repaired
from tests.support.waiting import eventually
from tests.support.watches import assert_watches_work
from tests.support.workloads import assert_pods_reach_each_other

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.ordered]
WORKERS = ("web-1", "web-2")
NODES = ("control-1", *WORKERS)


def test_a_watch_with_no_resource_version_works(kubectl):
    assert_watches_work(kubectl)


def test_a_node_deleted_with_kubectl_registers_again_with_its_role(console, kubectl):
    kubectl("delete", "node", "control-1")
    eventually(lambda: "control-1" in kubectl("get", "nodes", "--selector=node-role.kubernetes.io/etcd"))
    console.until_nodes_ready("c", *NODES)


def test_a_broken_kubelet_is_repaired(console):
    console.host("c", "web-1").run("echo theirs > /etc/moorage/kubelet.json; systemctl restart kubelet")
    console.api.post("clusters/c/nodes/web-1/diagnose/").raise_for_status()
    until_repaired(console, "web-1", "kubelet.json was changed. Put it back, and restarted kubelet")


def test_the_cluster_keeps_serving_and_restores_its_rules_while_the_console_is_down(console, kubectl):
    host = console.host("c", "web-2")
    console.stop()
    host.run("nft flush ruleset; ip link delete moorage.vxlan")
    kubectl("delete", "pods", "--selector=app=web")
    assert_pods_reach_each_other(kubectl, WORKERS)
    kubectl("label", "node", "web-1", "set=while-down")
    console.start()
    eventually(lambda: "set" in console.nodes("c")["web-1"]["status"]["nodeLabels"])


def test_hosts_that_lose_power_rejoin_when_started_again(console, kubectl):
    def boot_ids():
        return {node["status"]["nodeInfo"]["bootID"] for node in kubectl.get("nodes")["items"]}

    before = boot_ids()
    console.host("c", "web-2").lose_power()
    console.api.post("clusters/c/nodes/control-1/poweroff/").raise_for_status()
    console.until_phase("clusters/c/", "Unavailable")
    assert console.node_phases("c")["control-1"] == "PoweredOff"
    for name in ("control-1", "web-2"):
        console.api.post(f"clusters/c/nodes/{name}/poweron/").raise_for_status()
    console.until_nodes_ready("c", *NODES)
    eventually(lambda: len(boot_ids() - before) == 2)
    assert_pods_reach_each_other(kubectl, WORKERS)
