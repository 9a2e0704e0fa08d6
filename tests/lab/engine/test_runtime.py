"""Each runtime setting, on a real containerd under a real kubelet."""

import base64
import json
from dataclasses import replace

import pytest

from console.environment import Environment
from tests.support import registry
from tests.support.console import CONTROL, Console
from tests.support.foreign import ForeignHosts
from tests.support.waiting import eventually
from tests.support.world import conditions

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]

PASSWORD = "s3cret-word"
SPECIAL_CHARACTERS = "a \"b\" 'c' $HOME `id` %h \\n #d"
SETTINGS = {
    "engineOpt": {
        "debug.level": "debug",
        "plugins.cri.max_container_log_line_size": "20",
        "plugins.cri.max_concurent_downloads": "9",
    },
    "engineEnv": {
        "HTTPS_PROXY": f"http://me:{PASSWORD}@proxy.test:5000",
        "NO_PROXY": ".test",
        "SPECIAL_CHARACTERS": SPECIAL_CHARACTERS,
    },
    "engineLabel": {"rack": "row 4; $(id)", "example.org/disk": "ssd"},
    "engineStorageDriver": "native",
    "engineRegistryMirror": ["http://hub.test:5000", "registry.k8s.io=https://k8s.test:5443"],
    "engineInsecureRegistry": ["plain.test:5000", "signed.test:5443", "k8s.test:5443"],
}
NAMES = [f"{name}.test" for name in ("hub", "k8s", "plain", "signed", "unlisted", "proxy")]
TAINT = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}


def add_leftovers(host):
    """Leaves the host as Docker's package of containerd and an earlier network plugin would."""
    host.write("/etc/containerd/config.toml", 'disabled_plugins = ["cri"]\n')
    stray = {"cniVersion": "1.0.0", "name": "old", "plugins": [{"type": "gone"}]}
    host.write("/etc/cni/net.d/00-old.conflist", json.dumps(stray))


@pytest.fixture(scope="module")
def lab():
    """A console with a cluster whose only worker is tainted, and has every runtime setting."""
    with Console() as console:
        console.start().create("nodetemplates/", "tuned", driver="local", **SETTINGS)
        console.add_cluster("c", {"web": {"nodeTaints": [TAINT]}}, template="tuned")
        eventually(lambda: console.node_phases("c") == {"web-1": "Waiting"}, 120, lambda: console.nodes("c"))
        console.web, console.requests = console.host("c", "web-1"), console.folder / "registry.log"
        add_leftovers(console.web)
        with registry.serving(console.web, console.requests, *NAMES):
            console.create("clusters/c/nodepools/", "control", nodeTemplateName="this-machine", **CONTROL)
            console.until_nodes_ready("c", "control-1", "web-1")
            console.cluster = console.kubectl("c")
            yield console


def run_pod(lab, name, image, *command):
    """Runs a pod, and returns its container's state once that is past ContainerCreating."""
    container = {"name": name, "image": image, "command": list(command)}
    spec = {"containers": [container], "tolerations": [TAINT], "restartPolicy": "Never"}
    lab.cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})

    def settled():
        [status] = lab.cluster.get("pod", name)["status"].get("containerStatuses", [{}])
        return "ContainerCreating" not in str(status) and status.get("state")

    return eventually(settled, 120, lambda: lab.cluster("describe", "pod", name))


def test_dns_runs_on_a_tainted_worker_that_had_cri_disabled_and_another_network(lab):
    [pod] = lab.cluster.get("pods", "--namespace=kube-system")["items"]
    assert (pod["spec"]["nodeName"], pod["status"]["phase"]) == ("web-1", "Running")
    assert lab.web.run("ls /etc/cni/net.d").split() == ["00-old.conflist"]


def test_images_are_pulled_through_their_registry_mirrors(lab):
    assert "k8s.test:5443 GET /v2/pause/blobs/" in lab.requests.read_text()
    assert "running" in run_pod(lab, "mirrored", "team/web")
    assert "hub.test:5000 GET /v2/team/web/blobs/" in lab.requests.read_text()


def test_only_a_listed_registry_may_be_insecure(lab):
    assert "running" in run_pod(lab, "plain", "plain.test:5000/plain/web")
    assert "running" in run_pod(lab, "signed", "signed.test:5443/signed/web")
    assert "certificate" in run_pod(lab, "unlisted", "unlisted.test:5443/web")["waiting"]["message"]


def test_containerd_has_the_environment_and_pulls_through_its_proxy(lab):
    environment = lab.web.run("cat /proc/$(systemctl show -p MainPID --value containerd)/environ").split("\0")
    assert f"SPECIAL_CHARACTERS={SPECIAL_CHARACTERS}" in environment
    assert "waiting" in run_pod(lab, "proxied", "registry.invalid/web")
    login = base64.b64encode(f"me:{PASSWORD}".encode()).decode()
    assert f"CONNECT registry.invalid:443 Basic {login}" in lab.requests.read_text()
    assert PASSWORD not in lab.web.run("systemctl show containerd") + lab.log_text("c") + lab.output


def test_a_containerd_setting_takes_effect(lab):
    run_pod(lab, "long", "localhost/moorage/web:1", "echo", "x" * 30)
    eventually(lambda: f"stdout P {'x' * 20}\n" in lab.web.run("cat /var/log/pods/default_long_*/long/0.log"))


def test_a_misspelt_containerd_setting_is_reported(lab):
    updated = {name: conditions(node)["Updated"] for name, node in lab.nodes("c").items()}
    assert (updated["control-1"]["status"], updated["web-1"]["reason"]) == ("True", "SettingIgnored")
    assert 'ignores plugins."io.containerd.grpc.v1.cri".max_concurent_downloads. ' in updated["web-1"]["message"]


def test_containers_use_the_snapshotter(lab):
    snapshots = "ctr -n k8s.io snapshots --snapshotter {} list"
    assert "Active" in lab.web.run(snapshots.format("native"))
    assert "Active" not in lab.web.run(snapshots.format("overlayfs"))


def test_docker_info_is_what_the_host_says(lab):
    nodes = lab.nodes("c")
    info, plain = (nodes[name]["status"]["dockerInfo"] for name in ("web-1", "control-1"))
    assert info["id"] in lab.web.run("ctr version") and info["id"] != plain["id"]
    assert info["serverVersion"] and f"Version:  {info['serverVersion']}" in lab.web.run("ctr version")
    assert (info["kernelVersion"], info["name"]) == (lab.web.run("uname -r").strip(), "web-1")
    assert info["labels"] == ["example.org/disk=ssd", "rack=row 4; $(id)"]
    assert (info["httpsProxy"], info["noProxy"]) == ("http://xxxxx@proxy.test:5000", ".test")
    assert (info["driver"], info["debug"], info["indexServerAddress"]) == ("native", True, "http://hub.test:5000")
    assert (plain["driver"], plain["debug"], plain["labels"], plain["httpsProxy"]) == ("overlayfs", False, [], "")


def test_an_own_host_uses_its_custom_socket_once_no_drop_in_overrides_it(lab):
    neighbours = ForeignHosts()
    neighbours.environment = replace(Environment.read(), home=lab.home)  # on the same bridge as the cluster
    [host] = neighbours.boot("own")
    config = {"address": host.address, "user": "moorage", "sshKey": host.key, "dockerSocket": "/run/other/cri.sock"}
    drop_in = "/etc/systemd/system/containerd.service.d/override.conf"
    host.write(drop_in, "[Service]\nExecStart=\nExecStart=/usr/bin/containerd\n")
    lab.create("clusters/c/nodes/", "own", customConfig=config)
    updated = conditions(lab.until_phase("clusters/c/nodes/own/", "Failed", 120))["Updated"]
    assert (updated["reason"], drop_in in updated["message"]) == ("RuntimeOverridden", True)

    host.run(f"rm {drop_in}")
    assert lab.api.post("clusters/c/nodes/own/retry/").is_success
    lab.until_phase("clusters/c/nodes/own/", "Ready", 120)
    eventually(lambda: conditions(lab.nodes("c")["own"])["Updated"]["status"] == "True")
    assert "moorage/coredns" in host.run("ctr --address /run/other/cri.sock -n k8s.io images list --quiet")
    assert "/run/containerd/containerd.sock" not in host.run("ss -xl")
    assert lab.nodes("c")["own"]["status"]["dockerInfo"]["driver"] == "overlayfs"


def test_settings_that_containerd_cannot_run_with_fail_only_their_node(lab):
    broken = {
        "SnapshotterUnavailable": ({"engineStorageDriver": "zfs"}, "zfs does not work on this host, which has"),
        "SettingRefused": ({"engineOpt": {"oom_score": "low"}}, "cannot read its settings"),
        "RuntimeFailed": ({"engineOpt": {"plugins.cri.containerd.default_runtime_name": "absent"}}, "absent"),
    }
    for reason, (settings, _) in broken.items():
        lab.create("nodetemplates/", reason.lower(), driver="local", **settings)
        lab.create("clusters/c/nodes/", reason.lower(), nodeTemplateName=reason.lower())
    for reason, (_, words) in broken.items():
        updated = conditions(lab.until_phase(f"clusters/c/nodes/{reason.lower()}/", "Failed", 120))["Updated"]
        assert (updated["reason"], words in updated["message"]) == (reason, True), updated
    lab.until_phase("clusters/c/", "Ready")
