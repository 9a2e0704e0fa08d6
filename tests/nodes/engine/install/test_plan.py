"""What each host is planned to run, and what a change restarts."""

import json
import tomllib
from dataclasses import replace

import pytest
from cryptography import x509

from clusters.pki import certificates
from clusters.values.addressing import resolve
from clusters.values.rke import RKEConfig
from console.core.outcomes import Failed
from nodes.binaries.releases import Release
from nodes.engine.components.base import quote
from nodes.engine.components.runtime import full_name
from nodes.engine.install import builtin_objects, plan
from nodes.engine.topology import facts
from nodes.engine.topology.keys import AUTHORITIES, ClusterKeys
from nodes.engine.topology.layout import Layout
from nodes.values.releases.origin import Origin
from nodes.values.runtime.settings import Runtime
from tests.support.engine import FACTS, REPORT, host


@pytest.fixture
def layout():
    hosts = (host(1, "e"), host(2, "c"), host(3, "cw"), host(4, "w"))
    return Layout("uid", Release("1.34.3"), resolve(RKEConfig(), None, []), "", ClusterKeys.generate(), hosts)


def changes(before, after):
    return {
        each.name: set(plan.for_host(after, each, plan.for_host(before, each, {}).pending).pending)
        for each in before.hosts
    }


def test_each_role_gets_its_own_units_and_only_its_own_secrets(layout):
    plans = [plan.for_host(layout, each, {}) for each in layout.hosts]
    everywhere = {"containerd", "moorage-network", "moorage-watchdog", "kubelet", "kube-proxy"}
    control = {"kube-apiserver", "kube-controller-manager", "kube-scheduler"}
    assert [set(each.components) - everywhere for each in plans] == [{"etcd"}, control, control, set()]
    texts = [str([dict(component.files) for component in each.components.values()]) for each in plans]
    assert ["PRIVATE KEY" in text for text in texts] == [False, True, True, False]
    assert all(layout.keys.console.key not in text.replace("\\n", "\n") for text in texts)


def test_only_what_a_change_touches_is_restarted(layout):
    assert not any(changes(layout, layout).values())
    grown = replace(layout, hosts=(*layout.hosts, host(5, "w")))
    assert all(units == {"moorage-network"} for units in changes(layout, grown).values())
    assert all(
        units == {"containerd", plan.RUNTIME_REPORT}
        for units in changes(layout, replace(layout, pause_image="pause:9")).values()
    )


def test_every_node_knows_every_api_server_and_starts_at_its_own(layout):
    settings = [
        plan.for_host(layout, each, {}).components["moorage-network"].files["/etc/moorage/network.env"]
        for each in layout.hosts
    ]
    orders = [text.partition("api_servers=")[2].strip("'\n").split() for text in settings]
    assert all(sorted(order) == ["198.51.100.2", "198.51.100.3"] for order in orders)
    assert [order[0] for order in orders[1:3]] == ["198.51.100.2", "198.51.100.3"]


def test_a_real_machine_gets_none_of_a_containers_workarounds(layout):
    kubelet = json.loads(
        plan.for_host(layout, layout.hosts[3], {}).components["kubelet"].files["/etc/moorage/kubelet.json"]
    )
    assert kubelet["cgroupDriver"] == "systemd"
    assert not {"failSwapOn", "imageGCHighThresholdPercent", "evictionHard"} & kubelet.keys()
    assert FACTS.nameservers == ("198.51.100.53",)


def test_an_unfit_host_has_all_its_problems_named():
    report = REPORT.replace("x86_64", "riscv64").replace("mtu=1500", "mtu=")
    with pytest.raises(Failed, match=r"riscv64.*None of its interfaces"):
        facts.parse(report, "198.51.100.1", ("amd64",))


def test_the_longest_host_name_fits_in_a_certificate(layout):
    longest = host(9, "w", name="n" * 63)
    [(authority, request)] = plan.for_host(layout, longest, {}).components["kubelet"].certificates.values()
    assert x509.load_pem_x509_certificate(
        certificates.issue(layout.keys.authorities[authority], request).certificate.encode()
    )


def test_a_units_argument_stays_one_argument():
    assert quote('--a=b c\nExecStart=/bin/sh %h $HOME "') == r'"--a=b c\nExecStart=/bin/sh %%h $$HOME \""'


@pytest.mark.parametrize(
    ("short", "full"),
    [
        ("pause", "docker.io/library/pause:latest"),
        ("me/pause:1", "docker.io/me/pause:1"),
        ("host:5000/pause", "host:5000/pause:latest"),
        ("localhost/a:1", "localhost/a:1"),
    ],
)
def test_image_names_are_completed_as_the_kubelet_would(short, full):
    assert full_name(short) == full


def test_a_cluster_from_before_sources_and_runtime_settings_restarts_no_server():
    pair = {"certificate": "c", "key": "k"}
    stored = {"authorities": dict.fromkeys(AUTHORITIES, pair), "service_account_key": "s", "encryption_key": "e"}
    keys = ClusterKeys.model_validate({**stored, "console": pair})
    old = replace(host(1, "ecw"), facts=facts.Facts(**FACTS.model_dump(exclude={"architecture", "cni_folder"})))
    layout = Layout("uid", Release("1.34.3", keys.origin), resolve(RKEConfig(), None, []), "", keys, (old,))
    digests = plan.for_host(layout, old, {}).pending | {"add-ons": plan.add_ons_digest(layout)}
    recorded = {
        "etcd": "f7e69b71",
        "kube-apiserver": "2f2b17b4",
        "containerd": "2934d047",
        "kubelet": "f474c89d",
        "add-ons": "99b0c859",
    }
    assert {name: digests[name][:8] for name in recorded} == recorded


def test_architectures_mix_and_each_host_needs_only_its_own_packages(layout):
    arm = facts.parse(REPORT.replace("x86_64", "aarch64"), "198.51.100.5", ("amd64", "arm64"))
    release = Release("1.34.3", Origin("upstream", "3.6.5", "1.12.1", "1.8.0"))
    mixed = replace(layout, release=release, hosts=(*layout.hosts, replace(host(5, "w"), facts=arm)))
    store, *_, worker = (plan.for_host(mixed, each, {}) for each in mixed.hosts)
    everywhere = {"cni-plugins", "kubelet", "kube-proxy"}
    for each, architecture, own in ((store, "amd64", "etcd"), (worker, "arm64", "coredns")):
        assert {(p.name, p.architecture) for p in each.packages} == {(n, architecture) for n in (*everywhere, own)}
    assert plan.for_host(mixed, worker.host, worker.pending).packages == ()
    moved = replace(mixed, release=Release("1.34.3", replace(release.origin, source="/srv/mirror")))
    assert not any(changes(mixed, moved).values())
    with pytest.raises(Failed, match="aarch64, and the release is built for amd64"):
        facts.parse(REPORT.replace("x86_64", "aarch64"), "198.51.100.5", ("amd64",))


def test_dns_tolerates_the_workers_taints_only_where_all_have_some(layout):
    def dns(*workers):
        spec = builtin_objects.manifests(replace(layout, hosts=(layout.hosts[1], *workers)))[-1]["spec"]
        return spec["replicas"], [each["key"] for each in spec["template"]["spec"]["tolerations"][2:]]

    def tainted(number, effect):
        return replace(host(number, "w"), taints=({"key": f"k{number}", "effect": effect},))

    assert dns(tainted(4, "NoSchedule"), tainted(5, "NoExecute")) == (2, ["k4", "k5"])
    assert dns(tainted(4, "NoSchedule"), tainted(5, "PreferNoSchedule")) == (1, [])


def test_an_added_runtime_gets_the_kubelets_cgroup_driver_and_no_unit_holds_the_environment(layout):
    snapshot = {
        "engineOpt": {"plugins.cri.containerd.runtimes.nvidia.runtime_type": "io.containerd.runc.v2"},
        "engineEnv": {"HTTPS_PROXY": "http://me:hunter2@proxy"},
    }
    tuned = replace(layout.hosts[3], runtime=Runtime.of(snapshot, {}))
    containerd = plan.for_host(layout, tuned, {}).components["containerd"]
    cri = tomllib.loads(containerd.files["/etc/moorage/containerd.toml"])["plugins"]["io.containerd.grpc.v1.cri"]
    assert cri["containerd"]["runtimes"]["nvidia"]["options"] == {"SystemdCgroup": True}
    assert [path for path, text in containerd.files.items() if "hunter2" in text] == ["/etc/moorage/containerd.env"]
    assert "hunter2" not in containerd.check + repr(tuned)


def test_an_api_server_may_be_reached_at_an_ipv6_address(layout):
    assert (
        layout.connection(only=replace(layout.hosts[0], address="2001:db8::5")).server == "https://[2001:db8::5]:6443"
    )


def test_a_request_for_ten_years_is_not_capped(layout):
    unit = plan.for_host(layout, layout.control_planes[0], {}).components["kube-controller-manager"]
    assert f"--cluster-signing-duration={3650 * 24}h" in str(dict(unit.files))
    authority = x509.load_pem_x509_certificate(layout.keys.authorities["kubernetes"].certificate.encode())
    assert (authority.not_valid_after_utc - authority.not_valid_before_utc).days == 2 * 3650
