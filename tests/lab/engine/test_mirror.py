"""A real cluster from a mirror on loopback, which holds conda-forge's binaries under upstream's names."""

import pytest

from console.environment import Environment
from tests.support.console import ALL_ROLES, Console
from tests.support.kubectl import program
from tests.support.mirror import Mirror
from tests.support.workloads import assert_pods_reach_each_other, deploy_web
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
STARTS = "systemctl show --property=InvocationID etcd kube-apiserver containerd kubelet kube-proxy"


@pytest.fixture(scope="module")
def console():
    with Console() as shared:
        yield shared


@pytest.fixture(scope="module")
def mirror(console):
    cache = console.folder / "cache"  # a private one, so that no release is cached yet
    cache.mkdir()
    console.folder.chmod(0o755)
    for shared in ("programs", "host-images"):
        (cache / shared).symlink_to(Environment.read().cache / shared)
    with Mirror(console.folder / "mirror") as served:
        served.fill("1.34.7", "amd64", lambda name: program(name).read_bytes())
        console.environment |= {"MOORAGE_RELEASES": served.url, "MOORAGE_CACHE": str(cache)}
        yield served


def test_a_wrong_checksum_fails_the_build_and_the_file_is_not_cached(console, mirror):
    sums = mirror.file("kubelet.sha256")
    published = sums.read_text()
    sums.write_text("0" * 64)
    console.start().add_cluster("c", {"all": ALL_ROLES}, kubernetesVersion="v1.34.7")
    provisioned = conditions(console.until_phase("clusters/c/", "Failed"))["Provisioned"]
    assert provisioned["reason"] == "ChecksumMismatch"
    assert f"amd64/kubelet has the SHA-256 sum {published}" in provisioned["message"]
    assert not list(console.folder.glob("cache/releases/kubelet*"))
    sums.write_text(published)


def test_a_retry_downloads_only_the_file_that_failed(console, mirror):
    mirror.requests.clear()
    assert console.api.post("clusters/c/retry/").is_success
    console.until_nodes_ready("c", "all-1")
    assert [path.rpartition("/")[2] for path in mirror.requests] == ["kubelet.sha256", "kubelet"]
    assert "/opt/moorage/etcd-3.6.5/etcd" in console.host("c", "all-1").run("systemctl cat etcd")


def test_the_cluster_keeps_its_release_when_the_source_changes(console):
    first = console.host("c", "all-1")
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
