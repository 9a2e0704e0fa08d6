"""A kubeadm cluster with an external etcd: refused, stopped by a failure, rolled back, and at last taken over."""

import pytest

from nodes.binaries.conda_forge import VERSIONS
from tests.support import takeover
from tests.support.by_hand.kubeadm import KubeadmCluster
from tests.support.console import Console
from tests.support.etcd import ETCDCTL
from tests.support.foreign import ForeignHosts
from tests.support.health import Operation
from tests.support.takeover import TAKEOVER, messages
from tests.support.upgrade import CLUSTER
from tests.support.waiting import eventually
from tests.support.workloads import assert_pods_reach_each_other

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
KUBELET_SETTINGS = "/var/lib/kubelet/kubeadm-flags.env"


@pytest.fixture(scope="module")
def lab():
    with ForeignHosts() as hosts:
        yield hosts


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    control, worker, store = lab.boot("control", "web-1", "store")
    built = KubeadmCluster(tmp_path_factory.mktemp("kubeadm"), VERSIONS[1])
    built.build({"control": control}, {"web-1": worker}, external_etcd=store)
    takeover.deploy_application(built.kubectl, 1)
    return built


@pytest.fixture(scope="module")
def console(cluster):
    with Console(MOORAGE_LOCAL_NETWORK="10.214.0.0/16") as shared:
        takeover.import_cluster(shared.start(), cluster.kubectl)
        yield shared
        assert "Traceback" not in shared.output


def every_host(cluster):
    return [*cluster.hosts.values(), cluster.external]


def disks(cluster):
    return {(host.address, line) for host in every_host(cluster) for line in takeover.configuration(host)}


def test_a_cluster_that_cannot_be_taken_over_is_refused_and_stays_as_it_was(console, cluster):
    worker = cluster.hosts["web-1"]
    worker.run(
        f"""mkdir /etc/more; sed -i 's|="|="--config-dir=/etc/more |' {KUBELET_SETTINGS}; systemctl restart kubelet"""
    )
    before = disks(cluster)
    assert "runs etcd" in messages(takeover.inspect(console, cluster.hosts.values()), "blockers")
    found = takeover.inspect(console, [cluster.first, cluster.external])
    assert [(each["message"], each["hosts"]) for each in found["report"]["blockers"]] == [
        ("None of the hosts is this node.", ["web-1"])
    ]
    found = takeover.inspect(console, every_host(cluster))
    assert messages(found, "blockers") == "--config-dir of kubelet cannot be kept."
    assert (found["phase"], found["steps"]) == ("Blocked", [])
    assert console.api.post(f"{TAKEOVER}approve/").status_code == 409
    assert disks(cluster) == before
    worker.run(f"rmdir /etc/more; sed -i 's|--config-dir=/etc/more ||' {KUBELET_SETTINGS}; systemctl restart kubelet")


def test_an_approval_does_not_cover_what_has_changed_since(console, cluster):
    assert takeover.inspect(console, every_host(cluster))["report"]["blockers"] == []
    for host in cluster.hosts.values():
        host.run(f"""sed -i 's|="|="--v=1 |' {KUBELET_SETTINGS}; systemctl restart kubelet""")
    before = disks(cluster)
    takeover.post(console, "approve/")
    found = takeover.until(console, "AwaitingApproval")
    assert "has changed" in found["activity"]
    assert found["report"]["rkeConfig"]["services"]["kubelet"]["extraArgs"] == {"v": "1"}
    assert disks(cluster) == before


def test_a_host_that_fails_gets_its_old_services_back_and_a_rollback_leaves_no_trace(console, cluster):
    kubectl, worker = cluster.kubectl, cluster.hosts["web-1"]
    before, running = disks(cluster), takeover.containers(kubectl)
    worker.write("/etc/systemd/system/kube-proxy.service.d/broken.conf", "[Service]\nExecStartPre=/bin/false\n")
    takeover.post(console, "approve/")
    failure = eventually(lambda: console.get(TAKEOVER)["failure"], 400, lambda: console.log_text("c"))
    assert failure.startswith("web-1 was not converted. It runs its old services again. kube-proxy does not start.")
    worker.run("rm -r /etc/systemd/system/kube-proxy.service.d")
    takeover.post(console, "resume/")
    takeover.until(console, "Converted")
    kubectl("create", "secret", "generic", "meanwhile", "--from-literal=a=b")
    takeover.post(console, "rollback/")
    takeover.until(console, "RolledBack")
    assert disks(cluster) == before
    assert takeover.containers(kubectl) == running
    assert takeover.has_its_secret(kubectl) and kubectl.get("secret", "meanwhile")["data"]
    assert "moorage" not in kubectl("get", "daemonsets,nodes", "--all-namespaces", "-o", "yaml").replace(
        "localhost/moorage", ""
    )


def test_kubeadm_then_joins_a_node(cluster, lab):
    cluster.add_worker("web-2", *lab.boot("web-2"))
    cluster.kubectl("scale", "deployment", "web", "--replicas=2")
    assert_pods_reach_each_other(cluster.kubectl, ("web-1", "web-2"))


def test_its_external_etcd_becomes_a_node(console, cluster):
    cluster.hosts["web-2"].run(f"""sed -i 's|="|="--v=1 |' {KUBELET_SETTINGS}; systemctl restart kubelet""")
    assert takeover.inspect(console, every_host(cluster))["report"]["blockers"] == []
    takeover.post(console, "approve/")
    takeover.until(console, "Converted")
    takeover.post(console, "finish/")
    assert console.api.post(f"{TAKEOVER}rollback/").status_code == 409
    eventually(lambda: "podCIDR" in cluster.kubectl.attempt("get", "node", "store", "-o", "yaml").stdout, 300)
    cluster.hosts["store"] = cluster.external
    cluster.network.connect(cluster.kubectl, cluster.hosts)
    console.until_nodes_ready("c", *cluster.hosts)
    assert "--heartbeat-interval=150" in cluster.external.run("systemctl cat etcd")


def test_the_snapshot_from_before_restores_without_bringing_the_daemon_set_back(console, cluster):
    cluster.kubectl("delete", "secret", "password")
    console.api.post(f"{CLUSTER}snapshots/before-takeover/restore/").raise_for_status()
    console.until_condition(CLUSTER, "Restored", "True", 400)
    console.until_nodes_ready("c", *cluster.hosts)
    assert takeover.has_its_secret(cluster.kubectl)
    assert "kube-proxy" not in cluster.kubectl("get", "daemonsets", "--namespace=kube-system")


def test_a_rotation_moves_its_secrets_to_moorages_key(console, cluster):
    console.create(f"{CLUSTER}operations/", "keys", action="RotateKeys", keys=["encryption"])
    rotation = Operation(console, "keys")
    rotation.until("AwaitingApproval")
    rotation.post("approve")
    rotation.until("Done", 400)
    assert takeover.has_its_secret(cluster.kubectl)
    assert "k8s:enc:secretbox" in cluster.external.run(f"{ETCDCTL} get /registry/secrets/default/password")
