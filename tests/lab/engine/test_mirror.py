"""A real cluster from a mirror on loopback, which holds conda-forge's binaries under upstream's names."""

import pytest

from console.environment import Environment
from tests.support.console import CONTROL, require_local_hosts
from tests.support.kubectl import program
from tests.support.mirror import Mirror
from tests.support.workloads import assert_pods_reach_each_other, deploy_web
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]
STARTS = "systemctl show --property=InvocationID etcd kube-apiserver containerd kubelet kube-proxy"


@pytest.fixture
def mirror(console):
    require_local_hosts()
    # A cache of its own for releases, which starts empty and goes with the console.
    (cache := console.folder / "cache").mkdir()
    console.folder.chmod(0o755)
    for shared in ("programs", "host-images"):
        (cache / shared).symlink_to(Environment.read().cache / shared)
    with Mirror(console.folder / "mirror") as served:
        served.fill("1.34.7", "amd64", lambda name: program(name).read_bytes())
        console.environment |= {"MOORAGE_RELEASES": served.url, "MOORAGE_CACHE": str(cache)}
        yield served


def test_a_cluster_is_built_from_a_mirror_and_keeps_its_release_when_the_source_changes(console, mirror):
    sums = mirror.file("kubelet.sha256")
    published = sums.read_text()
    sums.write_text("0" * 64)
    console.start().add_cluster("c", {"all": {**CONTROL, "worker": True}}, kubernetesVersion="v1.34.7")
    provisioned = conditions(console.until_phase("clusters/c/", "Failed"))["Provisioned"]
    assert provisioned["reason"] == "ChecksumMismatch"
    assert f"amd64/kubelet has the SHA-256 sum {published}" in provisioned["message"]
    assert not list(console.folder.glob("cache/releases/kubelet*"))

    sums.write_text(published)
    mirror.requests.clear()
    assert console.api.post("clusters/c/retry/").is_success
    console.until_nodes_ready("c", "all-1")
    assert [path.rpartition("/")[2] for path in mirror.requests] == ["kubelet.sha256", "kubelet"]
    first = console.host("c", "all-1")
    assert "/opt/moorage/etcd-3.6.5/etcd" in first.run("systemctl cat etcd")
    starts = first.run(STARTS)

    console.stop()
    console.environment["MOORAGE_RELEASES"] = "conda-forge"
    console.start().create("clusters/c/nodepools/", "web", nodeTemplateName="this-machine")
    console.until_nodes_ready("c", "all-1", "web-1")
    assert first.run(STARTS) == starts
    assert console.host("c", "web-1").run("ls /opt/moorage").split() == ["kube-proxy-1.34.7", "kubelet-1.34.7"]
    kubectl = console.kubectl("c")
    deploy_web(kubectl, 2)
    assert_pods_reach_each_other(kubectl, ["all-1", "web-1"])
