"""A cluster that is laid out as RKE1 does it, with its pods in Docker, is given back once and then taken over."""

import pytest

from nodes.binaries.conda_forge import VERSIONS
from tests.support import takeover
from tests.support.by_hand.rke import SSL, RkeCluster
from tests.support.console import Console
from tests.support.etcd import ETCDCTL, voters
from tests.support.foreign import ForeignHosts
from tests.support.takeover import messages
from tests.support.upgrade import CLUSTER, until_rollout
from tests.support.workloads import assert_pods_reach_each_other, create_bare_pod

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.ordered]
WORKERS = ("web-1", "web-2")


@pytest.fixture(scope="module")
def lab():
    with ForeignHosts() as hosts:
        yield hosts


@pytest.fixture(scope="module")
def cluster(peers, lab, tmp_path_factory):
    built = RkeCluster(tmp_path_factory.mktemp("rke"), VERSIONS[2], peers.path("cri-dockerd"), peers.path("docker.deb"))
    control, *workers = lab.boot("control", *WORKERS)
    built.build(control, dict(zip(WORKERS, workers, strict=True)))
    takeover.deploy_application(built.kubectl, len(WORKERS))
    return built


@pytest.fixture(scope="module")
def console(cluster):
    with Console(MOORAGE_LOCAL_NETWORK="10.214.0.0/16") as shared:
        takeover.import_cluster(shared.start(), cluster.kubectl)
        yield shared
        assert "Traceback" not in shared.output


def inspect(console, cluster):
    return takeover.inspect(console, [], rkeState=cluster.state, clusterYml=cluster.cluster_yml)


def runtimes(kubectl):
    nodes = kubectl.get("nodes")["items"]
    return {node["status"]["nodeInfo"]["containerRuntimeVersion"].partition(":")[0] for node in nodes}


def test_it_needs_its_state_file_and_pods_that_can_be_evicted(console, cluster):
    assert "keeps the keys" in messages(takeover.inspect(console, cluster.hosts.values()), "blockers")
    create_bare_pod(cluster.kubectl, "bare", "web-1")
    assert messages(inspect(console, cluster), "blockers").startswith("default/bare would block the drain.")
    cluster.kubectl("delete", "pod", "bare")


def test_its_pods_move_to_containerd_and_back_to_docker(console, cluster):
    assert runtimes(cluster.kubectl) == {"docker"}
    assert inspect(console, cluster)["report"]["blockers"] == []
    takeover.post(console, "approve/")
    takeover.until(console, "Converted")
    assert runtimes(cluster.kubectl) == {"containerd"}
    assert_pods_reach_each_other(cluster.kubectl, WORKERS)
    takeover.post(console, "rollback/")
    takeover.until(console, "RolledBack")
    assert runtimes(cluster.kubectl) == {"docker"}
    assert_pods_reach_each_other(cluster.kubectl, WORKERS)


def test_it_ends_ready_with_its_data(console, cluster):
    assert inspect(console, cluster)["report"]["blockers"] == []
    takeover.post(console, "approve/")
    takeover.until(console, "Converted")
    takeover.finish(console, *cluster.hosts)
    assert takeover.has_its_secret(cluster.kubectl)
    assert_pods_reach_each_other(cluster.kubectl, WORKERS)
    assert [host.run("docker ps --all --quiet") for host in cluster.hosts.values()] == ["", "", ""]
    assert cluster.hosts["web-1"].run("cat /etc/moorage/registries/registry.test:5000/hosts.toml")
    assert (
        console.get(CLUSTER)["spec"]["rkeConfig"]["services"]["kubeAPI"]["extraArgs"]["service-account-issuer"] == "rke"
    )


def test_a_kubelets_certificate_no_longer_opens_etcd(cluster):
    assert voters(cluster.control)
    kubelets = f"--cert={SSL}/kube-node.pem --key={SSL}/kube-node-key.pem"
    answer = cluster.control.attempt(f"{ETCDCTL} {kubelets} member list")
    assert answer.returncode != 0 and "connection error" in answer.stderr


def test_it_is_hardened_and_goes_past_rkes_last_version(console, cluster):
    assert until_rollout(console, "AwaitingApproval")["rollout"]["plan"]["fromMoorage"]
    console.api.post(f"{CLUSTER}approve/").raise_for_status()
    until_rollout(console, "UpToDate", 400)
    takeover.upgrade(console, cluster.kubectl, VERSIONS[1])
    assert_pods_reach_each_other(cluster.kubectl, WORKERS)
