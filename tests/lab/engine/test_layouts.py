import json
import time

import pytest

from nodes.binaries.releases import VERSIONS
from nodes.drivers.local.hostctl.image import WEB_IMAGE
from tests.support import oci
from tests.support.console import CONTROL, require_local_hosts
from tests.support.mirror import Mirror
from tests.support.waiting import eventually
from tests.support.workloads import assert_pods_reach_each_other, deploy_web

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]


@pytest.fixture(autouse=True)
def local_hosts():
    require_local_hosts()


def test_three_control_planes_serve_on_when_one_loses_power(console):
    console.start().add_cluster("c", {"control": {"quantity": 3, **CONTROL}, "web": {"quantity": 3}})
    workers = ("web-1", "web-2", "web-3")  # each starts at a different API server
    console.until_nodes_ready("c", "control-1", "control-2", "control-3", *workers)
    kubectl = console.kubectl("c")
    kubectl("config", "use-context", f"c-{console.nodes('c')['control-2']['status']['rkeNode']['address']}")
    proxied = console.proxied(console.api, clusterName="c")
    assert proxied.can_list_nodes()  # so that it keeps a connection to the one that goes

    console.host("c", "control-1").lose_power()
    eventually(proxied.can_list_nodes, 60)
    eventually(lambda: console.node_phases("c")["control-1"] == "PoweredOff", 200)
    time.sleep(15)  # a worker that had not failed over would be declared lost at about the same time
    assert [console.node_phases("c")[name] for name in workers] == ["Ready"] * 3
    assert not [each for each in console.get("events/?search=web-")["items"] if each["spec"]["reason"] == "NotReady"]
    deploy_web(kubectl, 3)
    assert_pods_reach_each_other(proxied, workers)
    assert console.get("clusters/c/")["status"]["phase"] == "Ready"


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_each_role_on_a_host_of_its_own_on_older_releases(console, version):
    pools = {"store": {"etcd": True}, "api": {"controlPlane": True}, "web": {"worker": True}}
    console.start().add_cluster("c", pools, kubernetesVersion=version.rpartition(".")[0])
    assert console.until_nodes_ready("c", "store-1", "api-1", "web-1")["status"]["version"] == f"v{version}"
    kubectl = console.kubectl("c")
    deploy_web(kubectl, 1)
    assert_pods_reach_each_other(kubectl, ["web-1"])


def test_a_network_plug_in_comes_from_its_add_on(console):
    """A chart of the test's own stands in for flannel's, and takes the same value."""
    console.start().add_cluster("c", {"all": {**CONTROL, "worker": True}}, rkeConfig={"networkPlugin": "flannel"})
    eventually(lambda: console.get("clusters/c/")["status"]["phase"] == "Degraded", 400)
    assert console.node_phases("c") == {"all-1": "Joining"}
    ipam = {"type": "host-local", "ranges": [[{"subnet": "{{ .Values.podCidr }}"}]]}
    bridge = {"type": "bridge", "bridge": "theirs0", "isDefaultGateway": True, "hairpinMode": True, "ipam": ipam}
    settings = json.dumps({"cniVersion": "1.0.0", "name": "theirs", "plugins": [bridge]})
    container = {
        "name": "install",
        "image": WEB_IMAGE,
        "command": ["sh", "-c", f"echo '{settings}' > /cni/10-theirs.conflist; exec sleep 100000"],
        "volumeMounts": [{"name": "cni", "mountPath": "/cni"}],
    }
    volume = {"name": "cni", "hostPath": {"path": "/etc/cni/net.d", "type": "DirectoryOrCreate"}}
    pod = {"hostNetwork": True, "tolerations": [{"operator": "Exists"}], "containers": [container], "volumes": [volume]}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": {"metadata": {"labels": {"a": "b"}}, "spec": pod}}
    station = oci.Workstation(console.folder, "")
    daemons = {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "network"}, "spec": spec}
    archive = station.package("network", "1.0.0", json.dumps(daemons))
    with Mirror(station.folder) as served:
        console.patch("clusters/c/addons/flannel/", chart=f"{served.url}/{archive}")
        eventually(lambda: console.get("clusters/c/addons/flannel/")["status"]["phase"] == "Ready", 200)
    console.until_nodes_ready("c", "all-1")
    console.kubectl("c")("-n", "kube-system", "rollout", "status", "deployment/coredns", "--timeout=120s")
    links = console.host("c", "all-1").run("ip link")
    assert "theirs0" in links and "moorage.vxlan" not in links
