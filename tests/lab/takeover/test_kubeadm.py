"""A highly available kubeadm cluster is taken over under load, and then lives as any other."""

import pytest

from nodes.binaries.conda_forge import VERSIONS
from tests.support import takeover
from tests.support.by_hand.hosts import give_default_route
from tests.support.by_hand.kubeadm import API_NAME, KubeadmCluster
from tests.support.console import SHORT_LEASE, Console
from tests.support.etcd import ETCDCTL
from tests.support.foreign import ForeignHosts
from tests.support.traffic import Writer
from tests.support.upgrade import CLUSTER
from tests.support.waiting import eventually
from tests.support.workloads import assert_pods_reach_each_other

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
NEW, OLD = VERSIONS[:2]
CONTROLS, WORKERS = ("control-1", "control-2", "control-3"), ("web-1", "web-2")
MAX_GAP_SECONDS = 5


@pytest.fixture(scope="module")
def lab():
    with ForeignHosts() as hosts:
        yield hosts


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    controls, workers = (dict(zip(names, lab.boot(*names), strict=True)) for names in (CONTROLS, WORKERS))
    built = KubeadmCluster(tmp_path_factory.mktemp("kubeadm"), OLD).build(controls, workers)
    takeover.deploy_application(built.kubectl, len(WORKERS))
    return built


@pytest.fixture(scope="module")
def console(cluster):
    with Console(MOORAGE_LOCAL_NETWORK="10.214.0.0/16", **SHORT_LEASE) as shared:
        takeover.import_cluster(shared.start(), cluster.kubectl)
        yield shared
        assert "Traceback" not in shared.output


@pytest.fixture(scope="module")
def downloaded(console):
    """A kubeconfig that the console issued while the cluster was only imported."""
    return console.kubectl("c")


def test_an_inspection_finds_how_it_was_built_and_changes_nothing(console, cluster, downloaded):
    before = {name: takeover.configuration(host) for name, host in cluster.hosts.items()}
    found = takeover.inspect(console, cluster.hosts.values())
    assert found["report"]["blockers"] == []
    assert {name: takeover.configuration(host) for name, host in cluster.hosts.items()} == before
    assert found["report"]["facts"]["Secrets"] == "Encrypted with aescbc"
    assert [step["host"] for step in found["steps"] if step["host"]] == [*CONTROLS, *WORKERS]
    services = found["report"]["rkeConfig"]["services"]
    assert services["kubeAPI"]["extraArgs"]["service-node-port-range"] == "20000-20999"
    assert set(services["kubeAPI"]["files"]) == {"admission.yaml", "limits.json"}
    assert API_NAME in services["kubeAPI"]["sans"]
    assert services["kubeController"]["extraEnv"] == ["GOGC=80"]
    assert (services["kubelet"]["config"]["maxPods"], services["kubelet"]["extraConfig"]) == (
        77,
        {"registryPullQPS": 7},
    )
    assert cluster.secret not in str(found)


def test_it_is_taken_over_under_load_though_the_worker_is_killed(console, cluster, downloaded):
    kubectl, servers = cluster.kubectl, [cluster.hosts[name].address for name in CONTROLS]
    takeover.start_caller(kubectl, "control-2")
    before = takeover.containers(kubectl)
    with Writer(kubectl, lambda: servers) as writer:
        takeover.post(console, "approve/", digest=console.get(takeover.TAKEOVER)["digest"])
        takeover.until_step(console, "control-2")
        eventually(lambda: not cluster.hosts["control-2"].run("ls /etc/kubernetes/manifests | grep etcd || true"), 120)
        console.kill_worker()
        assert console.api.delete(CLUSTER).status_code == 409
        takeover.until(console, "Converted")
        takeover.finish(console, *CONTROLS, *WORKERS)
    gaps = writer.longest_gap, takeover.callers_longest_gap(kubectl)
    print(f"{len(writer.written)} writes. The longest gaps of the API and of the Service: {gaps}")
    assert writer.lost() == set()
    assert max(gaps) < MAX_GAP_SECONDS
    assert takeover.containers(kubectl) == before
    assert takeover.has_its_secret(kubectl) and takeover.has_its_secret(downloaded)
    kubectl("delete", "pod", "caller")


def test_nothing_of_the_old_control_plane_runs_and_its_settings_hold(console, cluster):
    kubectl = cluster.kubectl
    pods = kubectl("get", "pods", "--namespace=kube-system", "-o", "name")
    assert not any(name in pods for name in ("etcd", "kube-apiserver", "kube-proxy")) and "coredns" in pods
    node = kubectl.get("node", "control-1")
    assert node["status"]["capacity"]["pods"] == "77"
    assert node["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] == ""
    assert "20000-20999" in kubectl.refusal("create", "service", "nodeport", "x", "--tcp=80", "--node-port=30080")
    assert "k8s:enc:aescbc" in cluster.hosts["control-1"].run(f"{ETCDCTL} get /registry/secrets/default/password")
    assert "Updated" not in console.log_text("c"), "The engine restarted what the takeover had installed."


def test_it_gains_a_node(console, cluster, lab):
    [host] = lab.boot("web-3")
    give_default_route(host)
    cluster.network.prepare(host)
    cluster.hosts["web-3"] = host
    console.create(
        f"{CLUSTER}nodes/", "web-3", customConfig={"address": host.address, "user": "moorage", "sshKey": host.key}
    )
    eventually(lambda: "podCIDR" in cluster.kubectl.attempt("get", "node", "web-3", "-o", "yaml").stdout, 180)
    cluster.network.connect(cluster.kubectl, cluster.hosts)
    console.until_nodes_ready("c", *cluster.hosts)
    cluster.kubectl("scale", "deployment", "web", "--replicas=3")
    assert_pods_reach_each_other(cluster.kubectl, (*WORKERS, "web-3"))
    cluster.kubectl("scale", "deployment", "web", "--replicas=2")


def test_it_upgrades(console, cluster):
    takeover.upgrade(console, cluster.kubectl, NEW)
    assert takeover.has_its_secret(cluster.kubectl)


def test_it_restores(console, cluster):
    console.create(f"{CLUSTER}snapshots/", "s")
    console.until_phase(f"{CLUSTER}snapshots/s/", "Ready")
    cluster.kubectl("delete", "secret", "password")
    console.api.post(f"{CLUSTER}snapshots/s/restore/").raise_for_status()
    console.until_condition(CLUSTER, "Restored", "True", 400)
    console.until_nodes_ready("c", *cluster.hosts)
    assert takeover.has_its_secret(cluster.kubectl)


def test_deleting_it_wipes_the_hosts(console, cluster):
    console.delete(CLUSTER)
    for host in cluster.hosts.values():
        assert (
            host.run("find /etc/kubernetes /etc/moorage /var/lib/etcd /var/lib/moorage* -type f 2>/dev/null || true")
            == ""
        )
