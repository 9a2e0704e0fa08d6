"""What a cluster's flags and files become, and what blocks its takeover."""

import json
from ipaddress import IPv4Network

import pytest

from clusters.pki import certificates
from nodes.engine.components import encryption
from nodes.engine.components.base import flags_of
from nodes.engine.install import corefile
from nodes.engine.install.plan import free_pod_ranges
from nodes.takeover.inspection import runtime
from nodes.takeover.inspection.survey import Process, Survey
from nodes.values.runtime.options import CRI
from nodes.values.takeover import Report

from .conftest import PKI

API, FILES = "kube-apiserver", "/etc/moorage/files"
AESCBC = {"aescbc": {"keys": [{"name": "key1", "secret": "c2VjcmV0IGlzIHNlY3VyZSwgb3IgaXMgaXQ/"}]}}


def test_flags_are_read_in_every_spelling():
    process = Process("etcd", 1, ["etcd", "--a=1", "--b", "2", "--c", "-v=3", "--d_e="], {"ETCD_F_G": "4"}, "")
    assert process.flags == {"a": "1", "b": "2", "c": "true", "v": "3", "d-e": "", "f-g": "4"}


def test_a_flag_that_is_not_understood_is_carried_over(lab):
    lab.add_flags(API, "--goaway-chance=0.01", "--feature-gates=A=true", "--feature-gates=B=false", "--profiling=false")
    extra = {"goaway-chance": "0.01", "feature-gates": "A=true,B=false", "anonymous-auth": "true"}
    assert lab.services()["kubeAPI"]["extraArgs"] == extra


def test_a_file_comes_with_those_that_it_names(lab):
    files = {"/x/scheduler.yaml": "kubeconfig: /etc/kubernetes/scheduler.conf\nca: /y/ca.crt\npolicy: policy.json\n"}
    files |= {"/etc/kubernetes/scheduler.conf": "secret", "/y/ca.crt": lab.authorities["ca"].certificate}
    lab.add_flags("kube-scheduler", "--config=/x/scheduler.yaml", files=files | {"/x/policy.json": "{}"})
    record = lab.record()
    scheduler = lab.drafter.components(record)["cp-1"]["kube-scheduler"]
    assert scheduler.files[flags_of(scheduler)["config"]].splitlines() == [
        "kubeconfig: /etc/moorage/kube-scheduler.kubeconfig",
        "ca: /etc/moorage/pki/kubernetes-ca.crt",
        f"policy: {FILES}/kube-scheduler/policy.json",
    ]
    assert scheduler.files[f"{FILES}/kube-scheduler/policy.json"] == "{}\n"


def test_the_names_of_the_api_stay_and_kubeconfigs_use_its_balancer(lab):
    record = lab.record()
    assert record.columns["rke_config"]["services"]["kubeAPI"]["sans"] == ["api.example.test"]
    assert record.inherited.api_url == "https://api.example.test:8443"


def test_an_audit_log_that_was_never_trimmed_is_not_trimmed_now(lab):
    policy = {"/p.yaml": "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Request}]"}
    lab.add_flags(API, "--audit-policy-file=/p.yaml", "--audit-log-path=/var/log/a.log", files=policy)
    service = lab.services()["kubeAPI"]
    assert service["auditLog"]["policy"] == policy["/p.yaml"]
    assert service["extraArgs"].items() >= {"audit-log-path": "/var/log/a.log", "audit-log-maxage": "0"}.items()


def test_kubelet_settings_are_the_clusters_where_all_share_them(lab):
    shared = {"maxPods": 50, "shutdownGracePeriod": "30s", "syncFrequency": "0s", "rotateCertificates": True}
    for process, limit in zip(lab.processes("kubelet"), (100, 200), strict=True):
        process.files["/kubelet.yaml"] = json.dumps(shared | {"podPidsLimit": limit, "aFutureKey": 1})
    record = lab.record()
    service = record.columns["rke_config"]["services"]["kubelet"]
    assert (service["config"], service["extraConfig"]) == ({"maxPods": 50}, {"shutdownGracePeriod": "30s"})
    units = lab.drafter.components(record)["cp-2"]
    written = json.loads(units["kubelet"].files["/etc/moorage/kubelet.json"])
    kept = {"maxPods": 50, "podPidsLimit": 200, "aFutureKey": 1, "cgroupDriver": "cgroupfs"}
    assert written.items() >= kept.items() and "kubeReserved" not in written
    assert "SystemdCgroup = false" in units["containerd"].files["/etc/moorage/containerd.toml"]


def test_kube_proxys_file_becomes_flags(lab):
    settings = {"mode": "ipvs", "ipvs": {"strictARP": True, "syncPeriod": "0s"}, "nftables": {"masqueradeBit": 3}}
    lab.set_file("kube-proxy", "config", settings | {"conntrack": {"maxPerCore": 0, "min": None}})
    extra = {"proxy-mode": "ipvs", "ipvs-strict-arp": "true", "conntrack-max-per-core": "0"}
    assert lab.services()["kubeproxy"]["extraArgs"] == extra


def test_a_cluster_without_kube_proxy_gets_none(lab):
    for host in lab.found.hosts:
        host.survey.processes.remove(host.survey.process("kube-proxy"))
    record = lab.record()
    assert "kube-proxy" not in lab.drafter.components(record)["cp-1"]


def encrypt_with(lab, *providers):
    text = json.dumps({"resources": [{"resources": ["secrets", "configmaps"], "providers": list(providers)}]})
    lab.add_flags(API, "--encryption-provider-config=/e.yaml", files={"/e.yaml": text})


def providers_of(keys):
    return [next(iter(each)) for each in json.loads(encryption.configuration(keys))["resources"][0]["providers"]]


def test_the_old_key_encrypts_until_a_rotation_and_decrypts_for_good(lab):
    encrypt_with(lab, AESCBC, {"identity": {}})
    keys = lab.record().keys
    added = keys.with_new_keys((), service_account=False, encryption=True)
    assert providers_of(keys) == providers_of(added) == ["aescbc", "identity", "secretbox"]
    assert providers_of(added.switched().without_old_keys()) == ["secretbox", "aescbc", "identity"]


def test_secrets_that_were_plain_stay_readable_for_the_old_api_servers(lab):
    assert providers_of(lab.record().keys) == ["identity", "secretbox"]


def without_file(path):
    return lambda lab: [each.files.pop(path) for host in lab.found.hosts for each in host.survey.processes]


BLOCKERS = {
    "The flag --v of kube-apiserver differs": lambda lab: lab.processes(API)[0].words.append("--v=2"),
    "--service-account-issuer more than once": lambda lab: lab.add_flags(
        API, "--service-account-issuer=a", "--service-account-issuer=b"
    ),
    "--secure-port=8443": lambda lab: lab.add_flags(API, "--secure-port=8443"),
    "uses the etcd at https://db:2379": lambda lab: lab.add_flags(API, "--etcd-servers=https://db:2379"),
    "uses IPv6": lambda lab: lab.add_flags(API, "--service-cluster-ip-range=10.96.0.0/12,fd00::/108"),
    "KMS plug-in": lambda lab: encrypt_with(lab, {"kms": {"name": "vault"}}),
    "The key of the authority for etcd was not found": without_file(f"{PKI}/etcd/ca.key"),
    "2 certificates are trusted": lambda lab: lab.processes(API)[1].files.update(
        {f"{PKI}/ca.crt": certificates.new_authority("other").certificate}
    ),
    "accepts the tokens of another key": lambda lab: lab.add_flags(
        API, "--service-account-key-file=/old.key", files={"/old.key": certificates.new_key()}
    ),
    "kubelet is at 1.33.4": lambda lab: setattr(lab.processes("kubelet")[1], "version", "1.33.4"),
    "no setting for portRange of kube-proxy": lambda lab: lab.set_file("kube-proxy", "config", {"portRange": "1-2"}),
    "The setting kubeAPI.files cannot be kept": lambda lab: lab.add_flags(
        API, "--token-auth-file=/t.csv", files={"/t.csv": "x" * 70_000}
    ),
    "Cluster API manages": lambda lab: lab.found.nodes[0]["metadata"].update(
        annotations={"cluster.x-k8s.io/machine": "m"}
    ),
    "The node is not ready": lambda lab: lab.found.nodes[0]["status"].update(conditions=[]),
    "Its pods run in cri-o": lambda lab: lab.found.nodes[0]["status"]["nodeInfo"].update(
        containerRuntimeVersion="cri-o://1.34"
    ),
}


@pytest.mark.parametrize("cause", BLOCKERS)
def test_what_cannot_be_kept_blocks(lab, cause):
    BLOCKERS[cause](lab)
    assert cause in lab.refusal()


def test_containerd_2s_settings_are_kept_as_moorage_writes_them_and_passwords_apart():
    images, own = 'plugins."io.containerd.cri.v1.images"', 'plugins."io.containerd.cri.v1.runtime"'
    default = f"version = 3\n[{images}]\nsnapshotter = 'overlayfs'\nmax_concurrent_downloads = 3\n"
    effective = default.replace("3\n[", "3\nroot = '/data'\n[").replace("overlayfs", "zfs") + (
        f"[{images}.pinned_images]\nsandbox = 'mirror.test/pause:1'\n"
        f"[{images}.registry.configs.'mirror.test'.auth]\nusername = 'kim'\npassword = 'hush'\nauth = ''\n"
        f"[{own}.containerd.runtimes.nvidia]\nruntime_type = 'io.containerd.runc.v2'\nruntime_path = ''\n"
    )
    facts = {"containerd.effective": effective, "containerd.default": default, "containerd.kill_mode": "process"}
    found = runtime.read(Survey(facts, []), Report(), "a", moves_from_docker=False)
    nvidia = (*CRI, "containerd", "runtimes", "nvidia", "runtime_type")
    assert dict(found.inherited.options) == {("root",): "/data", nvidia: "io.containerd.runc.v2"}
    assert (found.inherited.snapshotter, found.pause_image) == ("zfs", "mirror.test/pause:1")
    assert found.logins == {"mirror.test": ("kim", "hush")}


def test_a_new_node_gets_no_part_of_a_range_of_another_size():
    free = free_pod_ranges(IPv4Network("10.0.0.0/21"), ["10.0.0.64/26", "10.0.2.0/23", "", "fd00::/64"])
    assert [str(subnet.network_address) for subnet in free] == [
        "10.0.1.0",
        "10.0.4.0",
        "10.0.5.0",
        "10.0.6.0",
        "10.0.7.0",
    ]


def test_upstreams_that_are_only_the_hosts_resolvers_are_not_a_setting():
    text = ".:53 {\n    errors\n    forward . 192.0.2.1 192.0.2.2\n}\n"
    assert corefile.settings_in(text, {"192.0.2.1", "192.0.2.2"}) == {}
    assert corefile.settings_in(text, {"192.0.2.1"}) == {"upstreams": ["192.0.2.1", "192.0.2.2"]}
