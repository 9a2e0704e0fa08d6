"""Builds that are interrupted, or that meet broken hosts."""

import pytest
import redis

from tests.support.console import BUILD_SECONDS, CONTROL, QUICK_NODE_LOSS, Console
from tests.support.waiting import eventually
from tests.support.workloads import assert_pods_reach_each_other, deploy_web
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
SERVICES = {
    "kubeAPI": {"serviceClusterIPRange": "172.30.8.0/22"},
    "kubeController": {"clusterCIDR": "172.28.0.0/20"},
    "kubelet": {
        "clusterDomain": "corp.example",
        "clusterDNSServer": "172.30.9.53",
        "infraContainerImage": "localhost:1/own/pause:2",
    },
}


@pytest.fixture(scope="class")
def console():
    with Console() as shared:
        yield shared.start()


def kill_worker_and_flush_valkey(console):
    console.kill_worker()
    redis.Redis(unix_socket_path=str(console.home / "run" / "valkey.sock")).flushall()


@pytest.mark.ordered
class TestInterruptions:
    def test_a_build_survives_a_killed_worker_and_a_flushed_valkey(self, console):
        console.add_cluster("c", {"control": CONTROL, "web": {"quantity": 2}}, rkeConfig=QUICK_NODE_LOSS)
        eventually(lambda: (console.home / "hosts").exists() and console.host_folders())
        kill_worker_and_flush_valkey(console)
        eventually(lambda: "Started etcd" in console.log_text("c"), BUILD_SECONDS)
        kill_worker_and_flush_valkey(console)
        assert console.get("clusters/c/")["status"]["phase"] == "Provisioning"

        console.until_nodes_ready("c", "control-1", "web-1", "web-2")
        assert console.get("clusters/")["count"] == 1
        assert console.host_folders() == sorted(console.host("c", name).folder for name in console.nodes("c"))
        assert len(console.kubectl("c").get("nodes")["items"]) == 3

    def test_a_host_that_was_off_while_the_pool_changed_catches_up(self, console):
        console.host("c", "web-1").lose_power()
        console.patch("clusters/c/nodepools/web/", quantity=3)
        eventually(lambda: console.node_phases("c").get("web-3") == "Ready", BUILD_SECONDS)
        console.delete("clusters/c/nodes/web-2/")
        console.until_phase("clusters/c/nodes/web-1/", "PoweredOff")
        console.api.post("clusters/c/nodes/web-1/poweron/").raise_for_status()
        workers = eventually(
            lambda: set(console.node_phases("c").values()) == {"Ready"} and set(console.nodes("c")) - {"control-1"},
            BUILD_SECONDS,
        )
        kubectl = console.kubectl("c")
        deploy_web(kubectl, 3)
        assert_pods_reach_each_other(kubectl, workers)
        for name in workers:
            eventually(lambda name=name: console.host("c", name).run("ip route | grep -c onlink").strip() == "3")


@pytest.mark.ordered
class TestBrokenHosts:
    def test_a_missing_pause_image_fails_the_build_by_name(self, console):
        # With no control plane yet the cluster waits, which leaves time to break a host.
        console.add_cluster("c", {"web": {"quantity": 1}}, rkeConfig={"services": SERVICES})
        eventually(lambda: console.node_phases("c") == {"web-1": "Waiting"})
        broken = console.host("c", "web-1")
        broken.write(
            "/etc/systemd/system/kubelet.service.d/broken.conf",
            "[Service]\nExecStartPre=/bin/sh -c 'echo the disk is on fire; exit 1'\n",
        )
        chain = "add chain ip wall out { type filter hook output priority 0; }"
        broken.run(f"nft 'add table ip wall; {chain}; add rule ip wall out tcp dport 6443 reject'")
        console.create("clusters/c/nodepools/", "all", nodeTemplateName="this-machine", worker=True, **CONTROL)

        failed = conditions(console.until_phase("clusters/c/", "Failed"))["Provisioned"]
        assert failed["status"] == "False"
        assert "all-1: The pause image localhost:1/own/pause:2 is not on the host" in failed["message"]

    def test_a_worker_that_cannot_reach_the_api_server_fails_alone(self, console):
        for name in ("all-1", "web-1"):
            console.host("c", name).run("ctr -n k8s.io images tag localhost/moorage/pause:1 localhost:1/own/pause:2")
            # With the host's own image gone, a pod can only start on the image that was asked for.
            console.host("c", name).run("ctr -n k8s.io images remove localhost/moorage/pause:1")
        console.api.post("clusters/c/retry/").raise_for_status()

        console.until_phase("clusters/c/", "Ready")
        cause = conditions(console.until_phase("clusters/c/nodes/web-1/", "Failed"))["Reconciled"]["message"]
        assert cause.startswith("The host cannot reach the API server at ")

    def test_a_kubelet_that_does_not_start_shows_its_journal(self, console):
        console.host("c", "web-1").run("nft delete table ip wall")
        console.api.post("clusters/c/nodes/web-1/retry/").raise_for_status()
        cause = conditions(console.until_phase("clusters/c/nodes/web-1/", "Failed"))["Reconciled"]["message"]
        assert cause.startswith("kubelet does not start. The end of its journal:")
        assert "the disk is on fire" in cause

    def test_the_repaired_worker_joins_on_retry(self, console):
        console.host("c", "web-1").run("rm /etc/systemd/system/kubelet.service.d/broken.conf")
        console.api.post("clusters/c/nodes/web-1/retry/").raise_for_status()
        console.until_nodes_ready("c", "all-1", "web-1")

    def test_pods_use_the_clusters_own_ranges_domain_and_pause_image(self, console):
        kubectl = console.kubectl("c")
        deploy_web(kubectl, 2)
        assert_pods_reach_each_other(kubectl, ("all-1", "web-1"), "web.default.svc.corp.example")
        assert "nameserver 172.30.9.53" in kubectl("exec", "deployment/web", "--", "cat", "/etc/resolv.conf")
        assert kubectl.get("service", "kubernetes")["spec"]["clusterIP"] == "172.30.8.1"
        assert all(pod["status"]["podIP"].startswith("172.28.") for pod in kubectl.get("pods")["items"])
        assert "localhost/moorage/pause" not in console.host("c", "web-1").run("ctr -n k8s.io images list --quiet")


def test_a_cluster_deleted_in_the_middle_of_its_build_leaves_no_host(console):
    console.add_cluster("c", {"control": CONTROL, "web": {"quantity": 2}})
    eventually(lambda: "Started etcd" in console.log_text("c"), BUILD_SECONDS)
    console.delete("clusters/c/")
    assert console.host_folders() == []
