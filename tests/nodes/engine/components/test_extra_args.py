"""Each of `extraArgs` takes effect, or is refused."""

import json
import subprocess

import pytest
import yaml

from clusters.models import Cluster
from console.environment import Environment
from nodes.binaries.conda_forge import VERSIONS
from nodes.binaries.releases import Release
from nodes.engine.components import proxy_settings
from tests.support.built import built
from tests.support.engine import units, values_of
from tests.support.world import errors

CLUSTER = "clusters/c/"


@pytest.mark.parametrize(
    ("version", "etcd", "given", "passed"),
    [
        ("1.34.3", "3.4.16", {}, ["WatchList=false"]),
        ("1.32.3", "3.4.16", {}, ["WatchList=false"]),
        ("1.33.4", "3.4.16", {}, []),
        ("1.33.4", "3.4.16", {"feature-gates": "AllBeta=true"}, ["AllBeta=true,WatchList=false"]),
        ("1.34.3", "3.4.16", {"feature-gates": "A=true"}, ["A=true,WatchList=false"]),
        ("1.34.3", "3.4.16", {"feature_gates": "kube:A=true"}, ["kube:A=true,kube:WatchList=false"]),
        ("1.34.3", "3.4.16", {"feature-gates": "WatchList=false"}, ["WatchList=false"]),
        ("1.34.3", "3.5.12", {}, ["WatchList=false"]),
        ("1.34.3", "3.6.5", {}, []),
    ],
)
def test_watch_list_is_off_where_etcd_cannot_serve_it(version, etcd, given, passed):
    assert values_of("feature-gates", units("kubeAPI", given, version, etcd)["kube-apiserver"]) == passed


def test_a_list_of_admission_plugins_keeps_node_restriction_unless_that_is_disabled():
    given = {"enable-admission-plugins": "AlwaysPullImages"}
    flag = "enable-admission-plugins"
    assert values_of(flag, units("kubeAPI", given)["kube-apiserver"]) == ["NodeRestriction,AlwaysPullImages"]
    given["disable-admission-plugins"] = "NodeRestriction"
    assert values_of(flag, units("kubeAPI", given)["kube-apiserver"]) == ["AlwaysPullImages"]


def test_taints_given_as_a_flag_leave_the_control_plane_tainted():
    kubelet = units("kubelet", {"register-with-taints": "a=b:NoExecute"})["kubelet"]
    assert values_of("register-with-taints", kubelet) == [
        "node-role.kubernetes.io/control-plane=:NoSchedule,a=b:NoExecute"
    ]


PROXY_EXAMPLES = {
    proxy_settings._integer: "7",
    proxy_settings._number: "7.5",
    proxy_settings._duration: "1m7s",
    proxy_settings._text: "text",
    proxy_settings._address: "198.51.100.7",
    proxy_settings._listener: "0.0.0.0:7777",
    proxy_settings.user_flags.boolean: "true",
}


def leaves(document, above=""):
    for key, value in document.items():
        yield from leaves(value, f"{above}{key}.") if isinstance(value, dict) else [(f"{above}{key}", value)]


@pytest.mark.lab
@pytest.mark.parametrize("version", [*VERSIONS[:2], pytest.param(VERSIONS[2], marks=pytest.mark.long)])
@pytest.mark.parametrize("mode", proxy_settings.MODES)
def test_kube_proxy_reads_from_its_file_what_the_flags_would_have_set(version, mode, tmp_path):
    program = Release(version).binary("kube-proxy").source(Environment.read().cache)
    given = {flag: PROXY_EXAMPLES.get(read, "10.7.0.0/16") for flag, (_, read) in proxy_settings.SETTINGS.items()}
    given |= {"proxy-mode": mode, "detect-local-mode": "BridgeInterface", "feature-gates": "ContextualLogging=false"}
    given |= {"iptables-localhost-nodeports": "false", "show-hidden-metrics-for-version": "1.1"}
    given = {flag: text for flag, text in given.items() if flag not in proxy_settings.refusals(given)}
    del given["show-hidden-metrics-for-version"]  # which differs by version
    assert len(given) > 22

    def as_read(*arguments):
        written = tmp_path / "written.yaml"
        ran = subprocess.run([program, f"--write-config-to={written}", *arguments], capture_output=True, text=True)
        assert ran.returncode == 0 and "lenient" not in ran.stderr, ran.stderr
        return dict(leaves(yaml.safe_load(written.read_text())))

    (tmp_path / "file.json").write_text(units("kubeproxy", given)["kube-proxy"].files["/etc/moorage/kube-proxy.json"])
    by_file = as_read(f"--config={tmp_path / 'file.json'}")
    by_flags = as_read(*(f"--{flag}={text}" for flag, text in given.items()))
    differing = {key for key in by_file | by_flags if by_file.get(key) != by_flags.get(key)}
    # As a flag, the masquerade bit misses the section of nftables.
    allowed = {"iptables.masqueradeBit", "nftables.masqueradeBit"} if mode == "nftables" else set()
    assert differing == {"clientConnection.kubeconfig", "hostnameOverride", *allowed}
    assert (by_file["mode"], by_file["metricsBindAddress"]) == (mode, "0.0.0.0:7777")


@pytest.mark.parametrize(
    ("service", "settings", "words"),
    [
        ("kubeproxy", {"extraArgs": {"metrics-bind-adress": "0.0.0.0"}}, "Did you mean --metrics-bind-address?"),
        ("kubeproxy", {"extraArgs": {"metrics-bind-address": ":10249"}}, "an address and a port"),
        ("kubeproxy", {"extraArgs": {"proxy-mode": "userspace"}}, "one of nftables"),
        ("kubeproxy", {"extraArgs": {"ipvs-scheduler": "lc"}}, "only with --proxy-mode=ipvs"),
        ("kubeproxy", {"extraArgs": {"conntrack-min": "many"}}, "a whole number"),
        ("kubeproxy", {"extraArgs": {"cleanup": True}}, "no setting"),
        ("kubeproxy", {"extraArgs": {"proxy-mode": "ipvs", "proxy_mode": "iptables"}}, "twice"),
        ("kubelet", {"extraArgs": {"node-labels": "a=b"}}, "nodeLabels"),
        ("kubelet", {"extraArgs": {"pod-infra-container-image": "pause"}}, "infraContainerImage"),
        ("kubeController", {"extraArgs": {"node-cidr-mask-size": 25}}, "no effect"),
        ("scheduler", {"extraArgs": {"config": "/etc/s.yaml", "kube-api-qps": 9}}, "beside --config"),
        ("kubeAPI", {"extraArgs": {"feature-gates": "WatchList=true"}}, "breaks watches on etcd 3.4.16"),
        ("kubeAPI", {"extraArgs": {"feature-gates": "WatchList"}}, "true or false"),
        ("etcd", {"extraEnv": ["ETCD_CONFIG_FILE=/etc/etcd.yaml"]}, "stands for --config-file"),
    ],
)
def test_a_flag_that_would_do_nothing_is_refused(world, service, settings, words):
    built(world, workers=0)
    found = errors(world.root.patch(CLUSTER, rkeConfig={"services": {service: settings}}))
    assert words in found[f"spec.rkeConfig.services.{service}.{next(iter(settings))}"]


def test_a_stored_flag_that_is_now_refused_blocks_no_other_edit(world):
    config = built(world, workers=0).rke_config
    config["services"]["kubeproxy"] = {"extraArgs": {"ipvs-scheduler": "lc"}}
    Cluster.objects.update(rke_config=config)

    def edit(**flags):
        return world.root.patch(CLUSTER, rkeConfig={"services": {"kubeproxy": {"extraArgs": flags}}}).status_code

    assert (edit(v=2), edit(**{"ipvs-scheduler": "rr"})) == (200, 400)
    written = json.loads(
        units("kubeproxy", {"ipvs-scheduler": "lc"})["kube-proxy"].files["/etc/moorage/kube-proxy.json"]
    )
    assert "ipvs" not in written
