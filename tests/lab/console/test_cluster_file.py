"""An RKE1 cluster.yml, applied to real hosts."""

import pytest

from tests.support.foreign import ForeignHosts
from tests.support.waiting import eventually
from tests.support.workloads import assert_pods_reach_each_other, deploy_web
from tests.support.world import conditions, new_key

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
SETTINGS = """
cluster_name: moved
ssh_key_path: id_ed25519
addons: |
  apiVersion: v1
  kind: ConfigMap
  metadata: {name: greeting, namespace: default}
services:
  kube-api:
    service_cluster_ip_range: 10.96.0.0/18
    service_node_port_range: 20000-22767
  kubelet:
    extra_args: {max-pods: 50}
nodes:
"""


@pytest.fixture
def hosts():
    with ForeignHosts() as lab:
        yield lab.boot("north", "south", "east", "west")


def entry(host, roles, **more):
    keys = {"address": host.address, "user": "ops", "role": f"[{roles}]", **more}
    return "- " + "  ".join(f"{key}: {value}\n" for key, value in keys.items())


def test_a_cluster_file_becomes_a_cluster_and_grows_with_it(console, hosts, tmp_path):
    def apply(text):
        (tmp_path / "cluster.yml").write_text(text)
        result = console.run("apply", "-f", tmp_path / "cluster.yml")
        assert result.returncode == 0, result.stderr
        assert [line for line in result.stderr.splitlines() if "end of life" not in line] == []
        return [line.partition(" ")[2] for line in result.stdout.splitlines() if not line.endswith("unchanged")]

    north, south, east, west = hosts
    (tmp_path / "id_ed25519").write_text(key := new_key())
    for host in hosts:
        host.add_user("ops", key, sudo=True)
    text = SETTINGS + entry(north, "controlplane, etcd", hostname_override="North")
    text += entry(south, "worker", hostname_override="south.example.org", labels="{example.org/ssd: true}")
    text += entry(east, "worker")
    console.start()
    assert len(apply(text)) == 5
    names = ["north", "south.example.org", east.address]
    console.until_nodes_ready("moved", *names)

    kubectl = console.kubectl("moved")
    deploy_web(kubectl, 2)
    assert_pods_reach_each_other(kubectl, names[1:])
    [labelled] = kubectl.get("nodes", "--selector=example.org/ssd=true")["items"]
    assert (labelled["metadata"]["name"], labelled["status"]["capacity"]["pods"]) == ("south.example.org", "50")
    assert kubectl.get("service", "kubernetes")["spec"]["clusterIP"] == "10.96.0.1"
    console.until_phase("clusters/moved/addons/addons/", "Ready")
    assert kubectl.get("configmap", "greeting")

    def started():
        return [host.run("pgrep 'etcd|kube|containerd$'") for host in (north, south, east)]

    before = started()
    assert apply(text) == []

    # What RKE1 leaves on a host that it runs.
    west.write("/etc/kubernetes/ssl/kube-ca.pem", "theirs")
    disk = west.disk()
    text += entry(west, "worker", hostname_override="west", taints="[{key: a, value: 1, effect: NoSchedule}]")
    assert apply(text) == ["moved/west created"]
    refused = console.until_phase("clusters/moved/nodes/west/", "Failed")
    assert "`rke remove`" in conditions(refused)["Reconciled"]["message"]
    assert west.disk() == disk

    west.run("rm -r /etc/kubernetes")
    assert console.api.post("clusters/moved/nodes/west/retry/").is_success
    console.until_nodes_ready("moved", *names, "west")
    taint = {"key": "a", "value": "1", "effect": "NoSchedule"}
    eventually(lambda: kubectl.get("node", "west")["spec"].get("taints") == [taint])
    assert started() == before
