"""What an inspection would have gathered from a kubeadm cluster, for the tests that need no host."""

import json
import uuid

import pytest

from clusters.models import Cluster
from clusters.pki import certificates
from clusters.pki.certificates import Request as CertificateRequest
from console.core.resource import status
from nodes.engine.topology.facts import Facts
from nodes.takeover.drafting import Drafter
from nodes.takeover.inspection import checks, keys
from nodes.takeover.inspection.found import Found, FoundHost
from nodes.takeover.inspection.survey import Process, Survey
from nodes.takeover.readers import READERS
from nodes.takeover.record import HostRecord
from nodes.takeover.request import Request
from nodes.values.releases.origin import Origin
from nodes.values.takeover import Report
from tests.support.world import kubeconfig_text, new_key

PKI = "/etc/kubernetes/pki"
CONTAINERD = '[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "registry.k8s.io/pause:3.10"\n'
SSH_KEY = new_key()


class Lab:
    """Two control-plane hosts. A test edits their processes, and then drafts."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.authorities = {name: certificates.new_authority(name) for name in ("ca", "etcd/ca", "front-proxy-ca")}
        self.token_key = certificates.new_key()
        self.found = Found(Request.model_validate({"hosts": []}), Report(), dns_address="10.96.0.10")
        self.found.hosts = [self._host(number) for number in (1, 2)]
        self.found.nodes = [host.node for host in self.found.hosts]
        self.found.daemon_sets = [{"metadata": {"namespace": "kube-system", "name": "kube-proxy", "uid": "u"}}]

    def processes(self, name):
        return [process for _, process in self.found.running(name)]

    def add_flags(self, name, *words, files=None):
        for process in self.processes(name):
            process.words += words
            process.files |= files or {}

    def set_file(self, name, flag, content):
        for process in self.processes(name):
            process.files[process.flags[flag]] = json.dumps(content)

    def record(self):
        """Returns None if something blocks."""
        reader = next(each for each in (kind(self.found) for kind in READERS) if each.recognises())
        checks.run(self.found)
        reader.check()
        found_keys = keys.read(self.found, reader.private_keys(), reader.may_lack)
        if self.blockers:
            return None
        self.drafter = Drafter(self.cluster, self.found, reader, found_keys)
        record = self.drafter.record("conda-forge", Origin())
        return None if self.blockers else record

    def services(self):
        record = self.record()
        assert record, self.blockers
        return record.columns["rke_config"]["services"]

    def refusal(self):
        assert self.record() is None
        assert all(finding.remedy for finding in self.found.report.blockers)
        return "\n".join(self.blockers)

    @property
    def blockers(self):
        return [finding.message for finding in self.found.report.blockers]

    def _host(self, number):
        name, address = f"cp-{number}", f"192.0.2.{number}"
        serving = CertificateRequest("kube-apiserver", names=("kubernetes", "api.example.test", address))
        files = {f"{PKI}/apiserver.crt": certificates.issue(self.authorities["ca"], serving).certificate}
        for stem, pair in self.authorities.items():
            files |= {f"{PKI}/{stem}.crt": pair.certificate, f"{PKI}/{stem}.key": pair.key}
        files |= {f"{PKI}/sa.key": self.token_key, "/kubelet.yaml": '{"kind": "K"}', "/proxy.yaml": '{"kind": "P"}'}
        flags = {
            "etcd": f"data-dir=/var/lib/etcd initial-advertise-peer-urls=https://{address}:2380 "
            f"trusted-ca-file={PKI}/etcd/ca.crt",
            "kube-apiserver": f"client-ca-file={PKI}/ca.crt requestheader-client-ca-file={PKI}/front-proxy-ca.crt "
            f"tls-cert-file={PKI}/apiserver.crt service-account-signing-key-file={PKI}/sa.key allow-privileged=true "
            "etcd-servers=https://127.0.0.1:2379 service-cluster-ip-range=10.96.0.0/12 authorization-mode=Node,RBAC",
            "kube-controller-manager": f"cluster-cidr=10.244.0.0/16 service-account-private-key-file={PKI}/sa.key",
            "kube-scheduler": "kubeconfig=/etc/kubernetes/scheduler.conf bind-address=127.0.0.1",
            "kubelet": "config=/kubelet.yaml",
            "kube-proxy": "config=/proxy.yaml",
        }
        processes = [
            Process(unit, 1, [unit, *(f"--{word}" for word in text.split())], {}, "1.34.3", files=dict(files))
            for unit, text in flags.items()
        ]
        processes[0].version, processes[4].unit = "3.4.16", "kubelet"
        seen = {"programs": "ip tar setpriv iptables", "containerd.kill_mode": "process"}
        seen |= {"containerd.effective": CONTAINERD, "containerd.default": CONTAINERD}
        manifests = {
            f"/m/{unit}": json.dumps({"spec": {"containers": [{"command": [unit]}]}}) for unit in list(flags)[:4]
        }
        facts = Facts(
            shares_kernel=False,
            cgroup_v2=True,
            can_lower_oom_score=True,
            mtu=1500,
            nameservers=(),
            containerd="/usr/bin/containerd",
            pause_image="pause",
            resolv_conf="/etc/resolv.conf",
        )
        record = HostRecord(
            uid=uuid.uuid4(),
            name=name,
            host_key="",
            internal_address=address,
            facts=facts,
            etcd=True,
            control_plane=True,
            worker=True,
            pod_cidr=f"10.244.{number}.0/24",
            login={"address": address, "sshKey": SSH_KEY},
        )
        reported = {"nodeInfo": {"operatingSystem": "linux"}, "conditions": [{"type": "Ready", "status": "True"}]}
        node = {"metadata": {"name": name, "labels": {"node-role.kubernetes.io/control-plane": ""}}, "status": reported}
        return FoundHost(record, Survey(seen, processes, manifests), node)


@pytest.fixture
def cluster(world):
    world.admin.create(
        "clusters/", "c", importedConfig={"kubeconfig": kubeconfig_text("https://api.example.test:8443")}
    )
    imported = Cluster.objects.get(name="c")
    status.write(imported, identity="an-identity")
    return imported


@pytest.fixture
def lab(cluster):
    return Lab(cluster)
