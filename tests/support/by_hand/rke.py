"""Hosts laid out as RKE1's source does it: its containers, paths, certificates, flags and state file.

RKE's images cannot be had, so these are made from conda-forge's programs. Docker is Debian's.
"""

import base64
import json
import secrets
import shlex

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa

from clusters.kube import kubeconfig
from clusters.kube.connection import Connection
from clusters.pki import certificates
from clusters.pki.certificates import Request
from nodes.binaries.images import Link
from nodes.binaries.releases import Release
from nodes.drivers.local.hostctl.image import PAUSE_IMAGE, WEB_IMAGE
from nodes.engine.install.builtin_objects import binding
from tests.support.kubectl import Kubectl
from tests.support.waiting import eventually

from . import hosts as by_hand
from .hosts import PODS, REPOSITORY, at_once
from .kubeadm import COREFILE

SSL = "/etc/kubernetes/ssl"
CA, SERVICES, DNS = f"{SSL}/kube-ca.pem", "10.43.0.0/16", "10.43.0.10"
HYPERKUBE, ETCD, COREDNS = (f"{REPOSITORY}/{name}:1" for name in ("hyperkube", "etcd", "coredns"))
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
# The host's disk is an overlay, on which Docker's own cannot be.
DOCKER_ROOT = "/var/lib/containerd/docker"
DOCKER = {"data-root": DOCKER_ROOT, "bridge": "none", "iptables": False, "insecure-registries": ["registry.test:5000"]}
DOCKER |= {"default-runtime": "modest", "runtimes": {"modest": {"path": "/usr/local/bin/modest-runc"}}}
# A local host may lack CAP_SYS_RESOURCE, without which no container starts that asks for it, or for a low OOM score.
MODEST_RUNC = """#!/bin/sh
for word; do
    [ "${last:-}" != --bundle ] ||
        sed -i 's/"CAP_SYS_RESOURCE",//g; s/"oomScoreAdj":-[0-9]*/"oomScoreAdj":0/' $word/config.json
    last=$word
done
exec runc "$@"
"""
DOCKER_UNIT = """[Unit]
Wants=containerd.service
After=containerd.service
[Service]
Type=notify
ExecStart=/usr/sbin/dockerd --containerd=/run/containerd/containerd.sock
Delegate=yes
KillMode=process
"""
# A privileged container has a /proc of its own, through which the kubelet would change this machine's kernel.
ENTRYPOINT = f"""#!/bin/sh
set -e
if [ "$1" = kubelet ] || [ "$1" = kube-proxy ]; then
    mount --bind /proc/sys /proc/sys
    mount --bind /proc/sys/net /proc/sys/net
    mount -o remount,bind,ro /proc/sys
    for setting in /proc/sys/vm/* /proc/sys/kernel/* /proc/sys/kernel/keys/*; do
        [ ! -f /run/local-host/${{setting##*/}} ] || mount --bind /run/local-host/${{setting##*/}} $setting
    done
    # On a real host, a container sees its host's boot ID by itself.
    cat /proc/1/root/proc/sys/kernel/random/boot_id > /boot_id
    mount --bind /boot_id /proc/sys/kernel/random/boot_id
fi
if [ "$1" = kubelet ]; then
    cri-dockerd --network-plugin=cni --pod-infra-container-image={PAUSE_IMAGE} --streaming-bind-addr=127.0.0.1:0 &
    sleep 3
    set -- "$@" --cgroup-driver=cgroupfs
fi
exec "$@"
"""
KUBELET_LIBRARIES = " ".join(
    f"/lib/x86_64-linux-gnu/{name}" for name in ("libresolv.so.2", "libpthread.so.0", "libdl.so.2")
)
KUBELET_BINDS = (
    *("/etc/cni", "/opt/cni", "/var/lib/cni", "/etc/resolv.conf", "/sys", "/var/run", "/run", "/var/lib/cri-dockerd"),
    *("/var/log/containers", "/var/log/pods", f"{DOCKER_ROOT}:rslave", "/var/lib/kubelet:shared"),
)
ADMISSION = {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": []}
AUDIT = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Metadata", "verbs": ["delete"]}]}
ROLE = "node-role.kubernetes.io"


class RkeCluster:
    """One host has etcd and the control plane, and the others are workers."""

    def __init__(self, folder, version, cri_dockerd, docker_package):
        self.folder, self.release = folder, Release(version)
        self.cri_dockerd, self.docker_package = cri_dockerd, docker_package
        self.network = by_hand.Routes()

    def build(self, control, workers):
        self.control, self.hosts = control, {"control": control, **workers}
        self._make_certificates()
        at_once(lambda host: by_hand.prepare(host, self.release), self.hosts.values())
        images = self._images()
        at_once(lambda host: self._prepare(host, images), self.hosts.values())
        self._start_control_plane()
        admin = self.pairs["kube-admin"]
        connection = Connection(server=f"https://{control.address}:6443", ca=self.pairs["kube-ca"].certificate)
        user = {"client-certificate-data": admin.certificate, "client-key-data": admin.key}
        text = kubeconfig.write(
            "local", connection, "admin", {key: kubeconfig.encode(pem) for key, pem in user.items()}
        )
        self.kubectl = Kubectl(self.folder / "kube_config_cluster.yml", text)
        eventually(lambda: "system:node" in self.kubectl.attempt("get", "clusterrolebindings").stdout, 120)
        self.kubectl.create(
            binding("rke-nodes", "system:node", {"kind": "Group", "name": "system:nodes"}),
            binding("rke-kubelets", "system:kubelet-api-admin", {"kind": "User", "name": "kube-apiserver"}),
        )
        for name, host in self.hosts.items():
            self._start_node(name, host)
        self._finish_nodes()
        return self

    @property
    def state(self):
        bundle = {name: {"certificatePEM": pair.certificate, "keyPEM": pair.key} for name, pair in self.pairs.items()}
        nodes = [
            {"address": host.address, "port": "22", "user": "moorage", "hostnameOverride": name, "sshKey": host.key}
            for name, host in self.hosts.items()
        ]
        current = {"rkeConfig": {"nodes": nodes}, "certificatesBundle": bundle}
        return json.dumps({"desiredState": current, "currentState": current})

    @property
    def cluster_yml(self):
        nodes = [{"address": host.address, "user": "moorage", "ssh_key": host.key} for host in self.hosts.values()]
        return json.dumps({"nodes": nodes})

    def _make_certificates(self):
        ca, proxy_ca, address = _authority("kube-ca"), _authority("requestheader-ca"), self.control.address
        requests = {
            "kube-apiserver": Request("kube-apiserver", names=(address, "127.0.0.1", "10.43.0.1", "kubernetes")),
            "kube-etcd": Request("kube-etcd", names=(address, "127.0.0.1")),
            "kube-node": Request("system:node", "system:nodes"),
            "kube-admin": Request("kube-admin", "system:masters"),
            "kube-service-account-token": Request("kube-service-account-token"),
            **{name: Request(f"system:{name}") for name in ("kube-controller-manager", "kube-scheduler", "kube-proxy")},
        }
        self.pairs = {name: certificates.issue(ca, request) for name, request in requests.items()}
        self.pairs["kube-apiserver-proxy-client"] = certificates.issue(proxy_ca, Request("kube-apiserver-proxy-client"))
        self.pairs |= {"kube-ca": ca, "kube-apiserver-requestheader-ca": proxy_ca}

    def _images(self):
        applets = self.control.run("busybox --list").split()
        tools = {f"bin/{applet}": Link("/usr/bin/busybox") for applet in applets}
        tools |= by_hand.files_of(self.control, f"/usr/bin/busybox {KUBELET_LIBRARIES}") | by_hand.iptables_of(
            self.control
        )
        tools["opt/rke-tools/entrypoint.sh"] = ENTRYPOINT.encode()
        programs = [by_hand.source(self.release, name) for name in (*CONTROL_PLANE, "kubelet", "kube-proxy")]
        return [
            by_hand.image(self.folder, HYPERKUBE, [*programs, self.cri_dockerd], tools),
            by_hand.image(self.folder, ETCD, [by_hand.source(self.release, "etcd")]),
            by_hand.image(self.folder, COREDNS, [by_hand.source(self.release, "coredns")]),
        ]

    def _prepare(self, host, images):
        host.feed("cat > /tmp/docker.deb; dpkg-deb -x /tmp/docker.deb /tmp/docker", self.docker_package)
        host.run(
            "cp /tmp/docker/usr/bin/docker /usr/bin; cp /tmp/docker/usr/sbin/docker* /usr/sbin; rm -r /tmp/docker*"
        )
        host.run(f"ctr --namespace k8s.io images remove {WEB_IMAGE} {PAUSE_IMAGE}")
        host.write("/usr/local/bin/modest-runc", MODEST_RUNC)
        host.run("chmod 755 /usr/local/bin/modest-runc")
        host.write("/etc/docker/daemon.json", json.dumps(DOCKER))
        host.write("/etc/systemd/system/docker.service", DOCKER_UNIT)
        host.run("echo 'disabled_plugins = [\"cri\"]' > /etc/containerd/config.toml; systemctl restart containerd")
        host.run("systemctl daemon-reload; systemctl start docker; mkdir -p /etc/cni/net.d /var/lib/kubelet")
        host.run("for archive in /usr/share/local-host/*.tar; do docker load -i $archive; done")
        for archive in images:
            host.feed("docker load", archive)
        for name, pair in self.pairs.items():
            if host is self.control or name in ("kube-ca", "kube-node", "kube-proxy"):
                host.write(f"{SSL}/{name}.pem", pair.certificate)
                if not name.endswith("-ca"):  # only the state file has an authority's key
                    host.write(f"{SSL}/{name}-key.pem", pair.key)
        for name in ("kube-node", "kube-proxy", "kube-controller-manager", "kube-scheduler"):
            cluster = {"server": "https://127.0.0.1:6443", "certificate-authority": CA}
            user = {"client-certificate": f"{SSL}/{name}.pem", "client-key": f"{SSL}/{name}-key.pem"}
            settings = {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "local",
                "clusters": [{"name": "local", "cluster": cluster}],
                "users": [{"name": name, "user": user}],
                "contexts": [{"name": "local", "context": {"cluster": "local", "user": name}}],
            }
            host.write(f"{SSL}/kubecfg-{name}.yaml", json.dumps(settings))

    def _run(self, host, name, flags, *options, image=HYPERKUBE):
        command = ["/usr/local/bin/etcd"] if image == ETCD else ["/opt/rke-tools/entrypoint.sh", name]
        common = [f"--name={name}", "--network=host", "--restart=always", "--volume=/etc/kubernetes:/etc/kubernetes"]
        words = [*common, *options, image, *command, *(f"--{flag}={value}" for flag, value in flags.items())]
        host.run(f"docker run --detach {shlex.join(words)}")

    def _start_control_plane(self):
        host, address = self.control, self.control.address
        key = {"name": "key-abcde", "secret": base64.b64encode(secrets.token_bytes(32)).decode()}
        resources = [{"resources": ["secrets"], "providers": [{"aescbc": {"keys": [key]}}, {"identity": {}}]}]
        encryption = {**ADMISSION, "kind": "EncryptionConfiguration", "plugins": None, "resources": resources}
        host.write(f"{SSL}/encryption.yaml", json.dumps({key: value for key, value in encryption.items() if value}))
        host.write("/etc/kubernetes/admission.yaml", json.dumps(ADMISSION))
        host.write("/etc/kubernetes/audit-policy.yaml", json.dumps(AUDIT))
        tls = {"trusted-ca-file": CA, **_pair("kube-etcd", "cert-file", "key-file"), "client-cert-auth": "true"}
        etcd = {
            "name": "etcd-control",
            "data-dir": "/var/lib/rancher/etcd/",
            "initial-cluster-token": "etcd-cluster-1",
            "listen-client-urls": "https://0.0.0.0:2379",
            "listen-peer-urls": "https://0.0.0.0:2380",
            "advertise-client-urls": f"https://{address}:2379",
            "initial-advertise-peer-urls": f"https://{address}:2380",
            "initial-cluster": f"etcd-control=https://{address}:2380",
            "cipher-suites": "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384",
            "election-timeout": 5000,
            "heartbeat-interval": 500,
            **tls,
            **{f"peer-{flag}": value for flag, value in tls.items()},
        }
        self._run(host, "etcd", etcd, "--volume=/var/lib/etcd:/var/lib/rancher/etcd/", image=ETCD)
        token_key = f"{SSL}/kube-service-account-token-key.pem"
        api = {
            "advertise-address": address,
            "bind-address": "0.0.0.0",
            "secure-port": 6443,
            "cloud-provider": "",
            "allow-privileged": "true",
            "anonymous-auth": "false",
            "authorization-mode": "Node,RBAC",
            "api-audiences": "unknown",
            "service-account-issuer": "rke",
            "service-cluster-ip-range": SERVICES,
            "service-account-key-file": token_key,
            "service-account-signing-key-file": token_key,
            "client-ca-file": CA,
            "etcd-cafile": CA,
            "etcd-prefix": "/registry",
            "etcd-servers": f"https://{address}:2379",
            "enable-admission-plugins": "NamespaceLifecycle,LimitRanger,ServiceAccount,NodeRestriction,Priority",
            "admission-control-config-file": "/etc/kubernetes/admission.yaml",
            "encryption-provider-config": f"{SSL}/encryption.yaml",
            "audit-policy-file": "/etc/kubernetes/audit-policy.yaml",
            "audit-log-path": "/var/log/kube-audit/audit-log.json",
            "kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
            "requestheader-allowed-names": "kube-apiserver-proxy-client",
            "requestheader-client-ca-file": f"{SSL}/kube-apiserver-requestheader-ca.pem",
            "requestheader-username-headers": "X-Remote-User",
            **_pair("kube-node", "etcd-certfile", "etcd-keyfile"),
            **_pair("kube-apiserver", "tls-cert-file", "tls-private-key-file"),
            **_pair("kube-apiserver", "kubelet-client-certificate", "kubelet-client-key"),
            **_pair("kube-apiserver-proxy-client", "proxy-client-cert-file", "proxy-client-key-file"),
        }
        self._run(host, "kube-apiserver", api, "--volume=/var/log/kube-audit:/var/log/kube-audit")
        controller = {
            "allocate-node-cidrs": "true",
            "cluster-cidr": PODS,
            "service-cluster-ip-range": SERVICES,
            "v": 2,
            "root-ca-file": CA,
            "service-account-private-key-file": token_key,
            "cloud-provider": "",
            "use-service-account-credentials": "true",
        }
        for name, flags in (("kube-controller-manager", controller), ("kube-scheduler", {"profiling": "false"})):
            kinds = ("kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig")
            self._run(host, name, flags | dict.fromkeys(kinds, f"{SSL}/kubecfg-{name}.yaml"))

    def _start_node(self, name, host):
        if host is not self.control:
            relay = f"nc -ll -p 6443 -e nc {self.control.address} 6443"
            host.run(f"docker run --detach --name=nginx-proxy --network=host --restart=always {HYPERKUBE} {relay}")
        kubelet = {
            "kubeconfig": f"{SSL}/kubecfg-kube-node.yaml",
            "client-ca-file": CA,
            "hostname-override": name,
            "cluster-dns": DNS,
            "cluster-domain": "cluster.local",
            "root-dir": "/var/lib/kubelet",
            "anonymous-auth": "false",
            "authentication-token-webhook": "true",
            "authorization-mode": "Webhook",
            "fail-swap-on": "false",
            "read-only-port": 0,
            "resolv-conf": "/etc/resolv.conf",
            "cloud-provider": "",
            "pod-infra-container-image": PAUSE_IMAGE,
            "event-qps": 0,
            "node-ip": host.address,
            "image-gc-high-threshold": 100,
            "eviction-hard": "memory.available<100Mi",
            "container-runtime-endpoint": "unix:///var/run/cri-dockerd.sock",
        }
        binds = [f"--volume={bind.partition(':')[0]}:{bind}" for bind in KUBELET_BINDS]
        self._run(host, "kubelet", kubelet, "--privileged", "--pid=host", *binds)
        proxy = {"cluster-cidr": PODS, "hostname-override": name, "kubeconfig": f"{SSL}/kubecfg-kube-proxy.yaml"}
        proxy |= {"healthz-bind-address": "127.0.0.1", "conntrack-max-per-core": 0}
        self._run(host, "kube-proxy", proxy, "--privileged", "--pid=host", "--volume=/run:/run")

    def _finish_nodes(self):
        kubectl = self.kubectl

        def have_ranges():
            return sum("podCIDR" in node["spec"] for node in kubectl.get("nodes")["items"]) == len(self.hosts)

        eventually(have_ranges, 180, lambda: self.control.attempt("docker logs --tail=30 kubelet").stderr)
        self.network.connect(kubectl, self.hosts)
        kubectl("label", "node", "control", f"{ROLE}/etcd=true", f"{ROLE}/controlplane=true")
        kubectl("taint", "node", "control", f"{ROLE}/etcd=true:NoExecute", f"{ROLE}/controlplane=true:NoSchedule")
        for name in list(self.hosts)[1:]:
            kubectl("label", "node", name, f"{ROLE}/worker=true")
        kubectl("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=180s")
        kubectl.create(*_dns())
        kubectl("--namespace=kube-system", "rollout", "status", "deployment/coredns", "--timeout=180s")


def _authority(name):
    key = rsa.generate_private_key(65537, 2048)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    builder = certificates.builder_for(subject, subject, key.public_key(), 3650, is_authority=True)
    return certificates.pair_of(builder.sign(key, hashes.SHA256()), key)


def _pair(name, certificate_flag, key_flag):
    return {certificate_flag: f"{SSL}/{name}.pem", key_flag: f"{SSL}/{name}-key.pem"}


def _dns():
    labels = {"k8s-app": "kube-dns"}

    def named(kind, name, version="v1", **body):
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "kube-system"}, **body}

    container = {"name": "coredns", "image": COREDNS, "command": ["coredns", "-conf", "/etc/coredns/Corefile"]}
    container["volumeMounts"] = [{"name": "config", "mountPath": "/etc/coredns"}]
    pod = {"serviceAccountName": "coredns", "containers": [container], "terminationGracePeriodSeconds": 1}
    pod["volumes"] = [{"name": "config", "configMap": {"name": "coredns"}}]
    template = {"metadata": {"labels": labels}, "spec": pod}
    return [
        named("ServiceAccount", "coredns"),
        binding("coredns", "view", {"kind": "ServiceAccount", "name": "coredns", "namespace": "kube-system"}),
        named("ConfigMap", "coredns", data={"Corefile": COREFILE}),
        named(
            "Service",
            "kube-dns",
            spec={"selector": labels, "clusterIP": DNS, "ports": [{"port": 53, "protocol": "UDP"}]},
        ),
        named("Deployment", "coredns", "apps/v1", spec={"selector": {"matchLabels": labels}, "template": template}),
    ]
