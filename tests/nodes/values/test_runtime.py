import tomllib

import pytest

from clusters.models import Cluster
from nodes.models import Node
from nodes.values.runtime import options, registries
from nodes.values.runtime.settings import SOCKET, Runtime
from tests.support.world import errors

CRI = 'plugins."io.containerd.grpc.v1.cri"'
IMAGES, RUNTIME = 'plugins."io.containerd.cri.v1.images"', 'plugins."io.containerd.cri.v1.runtime"'
# The parts of what containerd 2.1 prints that matter here. It repeats unknown plug-ins, options and timeouts.
DEFAULTS_2 = f"""
[{CRI}]
stream_server_port = '0'
[{IMAGES}]
max_concurrent_downloads = 3
discard_unpacked_layers = false
use_local_image_pull = false
[{RUNTIME}.containerd.runtimes.runc]
runtime_type = 'io.containerd.runc.v2'
options.BinaryName = ''
[plugins.'io.containerd.gc.v1.scheduler']
startup_delay = '100ms'
"""
DUMP_2 = (
    DEFAULTS_2.replace("= 3", "= 7")
    .replace("layers = false", "layers = true")
    .replace("''", "'crun'\noptions.Bogus = 1")
    .replace("100ms", "1m0s")
    + "[plugins.'io.containerd.nothing.v1.x']\na = 1\n[timeouts]\nslow = '1s'"
)


@pytest.mark.parametrize(
    "key",
    [
        f"{CRI}.max_concurrent_downloads",
        " plugins . 'io.containerd.grpc.v1.cri'.max_concurrent_downloads\r",
        "plugins.io.containerd.grpc.v1.cri.max_concurrent_downloads",
        "plugins.cri.max_concurrent_downloads",
    ],
)
def test_a_key_is_understood_however_its_plug_in_is_spelt(key):
    assert options.parse({key: " 7\n"}) == {(*options.CRI, "max_concurrent_downloads"): 7}


def test_values_get_the_type_that_they_look_like():
    typed = {"TRUE": True, "-999": -999, "0.5": 0.5, "5m": "5m", '"7"': "7", '["a", "b"]': ["a", "b"], "": ""}
    typed |= {text: text for text in ("127.0.0.1:1338", "[::1]:1338", "/a b", "007")}
    assert {text: options.parse({"metrics.address": text})["metrics", "address"] for text in typed} == typed
    assert list(options.parse({"plugins.cri.stream_server_port": "10010"}).values()) == ["10010"]


def test_containerd_2_moves_some_settings_and_ignores_others():
    acting = {
        f"{CRI}.max_concurrent_downloads": "7",
        f"{CRI}.containerd.discard_unpacked_layers": "true",
        f"{CRI}.containerd.runtimes.runc.options.BinaryName": "crun",
        'plugins."io.containerd.gc.v1.scheduler".startup_delay': "60s",
    }
    ignored = {
        f"{CRI}.use_local_image_pull": "true",
        f"{RUNTIME}.max_concurrent_downloads": "7",
        f"{CRI}.containerd.runtimes.runc.options.Bogus": "1",
        'plugins."io.containerd.nothing.v1.x".a': "1",
        "timeouts.slow": "1s",
        "debug.levle": "false",
    }
    assert options.ignored(options.parse(acting | ignored), *map(tomllib.loads, (DUMP_2, DEFAULTS_2))) == list(ignored)


REFUSALS = [
    ("engineOpt", {"data-root": "/x"}, "Docker's name: use root"),
    ("engineOpt", {"debug": "true"}, "is a table"),
    ("engineOpt", {"plugins.cri.containerd.runtimes.runc": "x"}, "is a table"),
    ("engineOpt", {"debug.level\n[grpc]": "x"}, "not a dotted TOML key"),
    ("engineOpt", {"debug.level": "a\nb"}, "one line"),
    ("engineOpt", {"required_plugins": "[a, b]"}, "not TOML"),
    ("engineOpt", {"required_plugins": "[" * 3000}, "not TOML"),
    ("engineOpt", {"debug.level": "a", "debug.level.x": "b"}, "set the same thing"),
    ("engineOpt", {"grpc.address": "/x"}, "dockerSocket"),
    ("engineOpt", {"disabled_plugins": '["io.containerd.grpc.v1.cri"]'}, "CRI"),
    ("engineOpt", {"plugins.cri.cni.conf_dir": "/x"}, "pod network"),
    ("engineOpt", {f"{IMAGES}.pinned_images.sandbox": "x"}, "pause image"),
    ("engineOpt", {f"{RUNTIME}.containerd.runtimes.runc.options.SystemdCgroup": "false"}, "kubelet"),
    ("engineOpt", {'plugins.cri.registry.configs."a.org".auth.password': "hunter2"}, "imagePullSecrets"),
    ("engineEnv", {"HTTP_PROXY=http://me:hunter2@a": ""}, "not a variable's name"),
    ("engineEnv", {"A": "hunter2\nB=c"}, "one line"),
    ("engineEnv", {f"V{number}": "" for number in range(101)}, "At most 100"),
    ("engineLabel", {"containerd.io/defaults": "x"}, "not a valid key"),
    ("engineLabel", {"a": "b,c"}, "no comma"),
    ("engineStorageDriver", "native; id", "name of a snapshotter"),
    ("engineRegistryMirror", ["https://me:hunter2@mirror.example.org"], "password"),
    ("engineRegistryMirror", ["ftp://mirror.example.org"], "as a URL"),
    ("engineInsecureRegistry", ["10.0.0.0/8"], "no address range"),
    ("engineInsecureRegistry", ["../../etc"], "not a registry"),
    ("engineInsecureRegistry", ["a.org:70000"], "not a registry"),
]


def test_what_cannot_work_is_refused_on_save_with_its_cause(world):
    for field, value, words in REFUSALS:
        refusal = errors(world.root.try_create("nodetemplates/", "t", driver="local", **{field: value}))
        assert words in refusal[f"spec.{field}"] and "hunter2" not in str(refusal), value
    both = {"engineOpt": {"plugins.cri.registry.config_path": "/x"}, "engineInsecureRegistry": ["a.org"]}
    assert "beside" in errors(world.root.try_create("nodetemplates/", "t", driver="local", **both))["spec.engineOpt"]


def test_untidy_settings_are_stored_tidy_and_can_be_applied_again(world):
    untidy = {
        "engineStorageDriver": " Overlay2 ",
        "engineEnv": {" NO_PROXY ": "a, b\r\n"},
        "engineRegistryMirror": ["Mirror.Example.org/", "", "docker.io=https://mirror.example.org", "Quay.io=HTTP://a"],
        "engineInsecureRegistry": ["HTTP://Registry.Example.org:5000/\r"],
    }
    tidy = {
        "engineStorageDriver": "overlay2",
        "engineEnv": {"NO_PROXY": "a, b"},
        "engineRegistryMirror": ["https://mirror.example.org", "quay.io=http://a"],
        "engineInsecureRegistry": ["registry.example.org:5000"],
    }
    made = world.root.create("nodetemplates/", "t", driver="local", **untidy)
    assert {key: made["spec"][key] for key in tidy} == tidy
    assert world.root.patch("nodetemplates/t/", **tidy).json()["metadata"]["generation"] == 1


def test_dockers_names_and_an_older_snapshot_mean_containerds_defaults():
    assert Runtime.of({"engineStorageDriver": "overlay2"}, {"dockerSocket": "/var/run/docker.sock"}) == Runtime()
    assert Runtime.of({"driver": "local"}, {}).socket == SOCKET


def test_mirrors_are_tried_in_order_and_only_listed_hosts_go_unverified():
    files = registries.hosts_files(["https://b.org/v2/hub", "https://a.org:8443"], ["a.org:8443"])
    hub = tomllib.loads(files["docker.io"])
    assert [(url, set(host) - {"capabilities"}) for url, host in hub.pop("host").items()] == [
        ("https://b.org/v2/hub", {"override_path"}),
        ("https://a.org:8443", {"skip_verify"}),
    ]
    assert hub == {}  # so Docker Hub itself is still tried, and verified


def test_an_imported_node_has_what_its_kubelet_reports(world):
    world.local_cluster()
    info = {"containerRuntimeVersion": "cri-o://1.34.0-rc.1", "osImage": "<b>Fedora</b>", "architecture": "arm64"}
    cluster = {"tenant": world.tenant, "cluster": Cluster.objects.get()}
    node = Node.objects.create(**cluster, name="far", imported=True, internal_status={"nodeInfo": info})
    assert world.root.get("clusters/lab/nodes/far/")["status"]["dockerInfo"] == {
        "name": "far",
        "serverVersion": "1.34.0-rc.1",
        "experimentalBuild": True,
        "operatingSystem": "<b>Fedora</b>",
        "architecture": "arm64",
    }
    assert "cri-o 1.34.0-rc.1, a pre-release" in world.root.pages.get(node.url()).text
