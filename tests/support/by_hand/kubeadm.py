"""A cluster that kubeadm builds, with kube-proxy, CoreDNS, encrypted Secrets, and flags and files of its own."""

import base64
import json
import secrets

from nodes.binaries.conda_forge import ETCD
from nodes.binaries.releases import Release
from tests.support.kubectl import Kubectl
from tests.support.waiting import eventually

from . import hosts as by_hand
from .hosts import IMPORT, PODS, REPOSITORY, at_once

TOKEN = "abcdef.0123456789abcdef"
CERTIFICATE_KEY = "ab" * 32
API_NAME = "api.example.test"
EXTRA = "/etc/kubernetes/extra"
VERSION = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
# As the packages of Kubernetes lay them out.
UNIT = "[Service]\nExecStart=/usr/bin/kubelet\nRestart=always\nRestartSec=2\n[Install]\nWantedBy=multi-user.target\n"
DROP_IN = """[Service]
Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
  --kubeconfig=/etc/kubernetes/kubelet.conf $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS
"""
# etcd 3.4 has neither /livez nor /readyz.
ETCD_PATCH = [
    {"op": "replace", "path": f"/spec/containers/0/{probe}Probe/httpGet/path", "value": "/health"}
    for probe in ("liveness", "readiness", "startup")
]
LIMITS = {"apiVersion": "eventratelimit.admission.k8s.io/v1alpha1", "kind": "Configuration"}
FILES = {
    "admission.yaml": "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\n"
    "plugins:\n- name: EventRateLimit\n  path: limits.json\n",
    "limits.json": json.dumps(LIMITS | {"limits": [{"type": "Server", "qps": 500, "burst": 1000}]}),
}
API_FLAGS = {
    "encryption-provider-config": f"{EXTRA}/encryption.yaml",
    "admission-control-config-file": f"{EXTRA}/admission.yaml",
    "enable-admission-plugins": "NodeRestriction,EventRateLimit",
    "service-node-port-range": "20000-20999",
}
COREFILE = ".:53 {\n errors\n health\n ready\n kubernetes cluster.local in-addr.arpa\n cache 5\n}\n"
EXTERNAL_ETCD = """[Service]
Type=notify
Environment=ETCD_NAME=store ETCD_DATA_DIR=/var/lib/etcd ETCD_HEARTBEAT_INTERVAL=150 ETCD_ELECTION_TIMEOUT=1500
ExecStart=/usr/local/bin/etcd --listen-client-urls https://{0}:2379 --advertise-client-urls https://{0}:2379 \\
  --listen-peer-urls https://{0}:2380 --initial-advertise-peer-urls https://{0}:2380 \\
  --initial-cluster store=https://{0}:2380 --client-cert-auth --peer-client-cert-auth \\
  --cert-file {1}/server.crt --key-file {1}/server.key --trusted-ca-file {1}/ca.crt \\
  --peer-cert-file {1}/peer.crt --peer-key-file {1}/peer.key --peer-trusted-ca-file {1}/ca.crt
Restart=always
[Install]
WantedBy=multi-user.target
"""


class KubeadmCluster:
    def __init__(self, folder, version):
        self.folder, self.release, self.network = folder, Release(version), by_hand.network()
        self.hosts, self.images, self.external = {}, {}, None
        self.secret = base64.b64encode(secrets.token_bytes(32)).decode()

    def build(self, controls, workers, external_etcd=None):
        """`controls` and `workers` are hosts by name."""
        self.first, self.external = next(iter(controls.values())), external_etcd
        self._prepare_first()
        at_once(lambda host: self.prepare(host, is_control=host in controls.values()), (controls | workers).values())
        if external_etcd:
            self._start_external_etcd()
        self._kubeadm(self.first, "init --upload-certs", self._init_settings())
        self.kubectl = Kubectl(self.folder / "admin.conf", self.first.run("cat /etc/kubernetes/admin.conf"))
        self.network.install(self.kubectl)
        self.hosts = controls | workers
        for host in list(controls.values())[1:]:
            self._join(host, is_control=True)
        at_once(self._join, workers.values())
        self.network.connect(self.kubectl, self.hosts)
        self._start_dns()
        self._until_proxies_run()
        return self

    def add_worker(self, name, host):
        self.prepare(host)
        self._join(host)
        self.hosts[name] = host
        self.network.connect(self.kubectl, self.hosts)
        self.kubectl("wait", "--for=condition=Ready", f"node/{name}", "--timeout=180s")
        self._until_proxies_run()

    def prepare(self, host, is_control=False):
        by_hand.prepare(host, self.release)
        by_hand.give_default_route(host)
        for name in ("kubeadm", "kubelet"):
            by_hand.put_program(host, by_hand.source(self.release, name), f"/usr/bin/{name}")
        host.write("/usr/lib/systemd/system/kubelet.service", UNIT)
        host.write("/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf", DROP_IN)
        host.write("/root/patches/etcd+json.json", json.dumps(ETCD_PATCH))
        host.run("systemctl daemon-reload; systemctl enable --quiet kubelet")
        for name, archive in self.images.items():
            if is_control or name in ("kube-proxy", "coredns"):
                host.feed(IMPORT, archive)
        self.network.prepare(host)
        if is_control:
            key = f"  - aescbc:\n      keys:\n      - name: key1\n        secret: {self.secret}\n"
            header = "apiVersion: apiserver.config.k8s.io/v1\nkind: EncryptionConfiguration\nresources:\n"
            encryption = f"{header}- resources: [secrets]\n  providers:\n{key}  - identity: {{}}\n"
            for name, text in (FILES | {"encryption.yaml": encryption}).items():
                host.write(f"{EXTRA}/{name}", text)

    def _prepare_first(self):
        by_hand.prepare(self.first, self.release)
        names = ("etcd", "coredns", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy")
        for name in names:
            tag = {"etcd": ETCD.version, "coredns": "1"}.get(name, f"v{self.release.version}")
            others = by_hand.iptables_of(self.first) if name == "kube-proxy" else {}
            program = by_hand.source(self.release, name)
            self.images[name] = by_hand.image(self.folder, f"{REPOSITORY}/{name}:{tag}", [program], others)

    def _start_external_etcd(self):
        host, pki = self.external, "/etc/kubernetes/pki"
        for name in ("kubeadm", "etcd"):
            by_hand.put_program(host, by_hand.source(self.release, name), f"/usr/local/bin/{name}")
        by_hand.prepare(host, self.release)
        by_hand.give_default_route(host)
        self.network.prepare(host)
        settings = [{**VERSION, "kind": "ClusterConfiguration", "kubernetesVersion": f"v{self.release.version}"}]
        for certificate in ("etcd-ca", "etcd-server", "etcd-peer", "apiserver-etcd-client"):
            self._kubeadm(host, f"init phase certs {certificate}", settings)
        host.write("/etc/systemd/system/etcd.service", EXTERNAL_ETCD.format(host.address, f"{pki}/etcd"))
        host.run("mkdir -m 700 /var/lib/etcd; systemctl daemon-reload; systemctl enable --quiet --now etcd")
        for name in ("etcd/ca.crt", "apiserver-etcd-client.crt", "apiserver-etcd-client.key"):
            self.first.write(f"{pki}/{name}", host.run(f"cat {pki}/{name}"))

    def _init_settings(self):
        etcd, pki = {"local": {"imageTag": ETCD.version}}, "/etc/kubernetes/pki"
        if self.external:
            files = {"certFile": f"{pki}/apiserver-etcd-client.crt", "keyFile": f"{pki}/apiserver-etcd-client.key"}
            endpoints = [f"https://{self.external.address}:2379"]
            etcd = {"external": {"endpoints": endpoints, "caFile": f"{pki}/etcd/ca.crt", **files}}
        api_server = {
            "certSANs": [API_NAME],
            "extraArgs": [{"name": name, "value": value} for name, value in API_FLAGS.items()],
            "extraVolumes": [{"name": "extra", "hostPath": EXTRA, "mountPath": EXTRA}],
        }
        return [
            {
                **self._of_host("InitConfiguration", self.first),
                "localAPIEndpoint": {"advertiseAddress": self.first.address},
                "bootstrapTokens": [{"token": TOKEN}],
                "certificateKey": CERTIFICATE_KEY,
            },
            {
                **VERSION,
                "kind": "ClusterConfiguration",
                "kubernetesVersion": f"v{self.release.version}",
                "controlPlaneEndpoint": f"{self.first.address}:6443",
                "imageRepository": REPOSITORY,
                "networking": {"podSubnet": PODS},
                "dns": {"imageTag": "1"},
                "etcd": etcd,
                "apiServer": api_server,
                "controllerManager": {"extraEnvs": [{"name": "GOGC", "value": "80"}]},
            },
            {
                "apiVersion": "kubelet.config.k8s.io/v1beta1",
                "kind": "KubeletConfiguration",
                "cgroupDriver": "cgroupfs",
                "failSwapOn": False,
                "imageGCHighThresholdPercent": 100,
                "evictionHard": {"memory.available": "100Mi"},
                "maxPods": 77,
                "registryPullQPS": 7,
            },
            {
                "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
                "kind": "KubeProxyConfiguration",
                "conntrack": {"maxPerCore": 0},  # the table's size belongs to this machine
            },
        ]

    def _join(self, host, is_control=False):
        endpoint = {"apiServerEndpoint": f"{self.first.address}:6443", "token": TOKEN, "unsafeSkipCAVerification": True}
        settings = {**self._of_host("JoinConfiguration", host), "discovery": {"bootstrapToken": endpoint}}
        if is_control:
            own = {"advertiseAddress": host.address}
            settings["controlPlane"] = {"localAPIEndpoint": own, "certificateKey": CERTIFICATE_KEY}
        self._kubeadm(host, "join", [settings])

    def _of_host(self, kind, host):
        registration = {
            "ignorePreflightErrors": ["all"],
            "imagePullPolicy": "Never",
            "kubeletExtraArgs": [{"name": "node-ip", "value": host.address}],
        }
        return {**VERSION, "kind": kind, "nodeRegistration": registration, "patches": {"directory": "/root/patches"}}

    def _kubeadm(self, host, command, documents):
        host.write("/root/kubeadm.yaml", "\n---\n".join(map(json.dumps, documents)))
        host.run(f"kubeadm {command} --config /root/kubeadm.yaml >&2")

    def _start_dns(self):
        """conda-forge's CoreDNS is older than kubeadm's Corefile, and the hosts have no resolver to forward to."""
        in_system = ("--namespace=kube-system", "patch")
        self.kubectl(*in_system, "configmap/coredns", "--patch", json.dumps({"data": {"Corefile": COREFILE}}))
        pod = {"containers": [{"name": "coredns", "command": ["coredns"]}], "terminationGracePeriodSeconds": 1}
        patch = {"spec": {"template": {"spec": pod}}}
        self.kubectl("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=180s")
        self.kubectl(*in_system, "deployment/coredns", "--patch", json.dumps(patch))
        self.kubectl("--namespace=kube-system", "rollout", "status", "deployment/coredns", "--timeout=180s")

    def _until_proxies_run(self):
        """A node can be Ready before its kube-proxy runs, and an inspection would then find a blocker."""

        def ready():
            return self.kubectl.get("--namespace=kube-system", "daemonset", "kube-proxy")["status"]["numberReady"]

        eventually(lambda: ready() == len(self.hosts), 180, lambda: self.kubectl("describe", "pods", "-A"))
