"""What the engine puts inside a cluster: the API server's right to reach kubelets, and CoreDNS."""

from pathlib import Path
from typing import Any

from filelock import FileLock
from lightkube import codecs

from ..images import write_image
from .components.control_plane import KUBELET_CLIENT
from .components.node import ROLE
from .layout import Host, Layout
from .releases import Release

NAMESPACE, DNS = "kube-system", "coredns"
DNS_LABELS = {"k8s-app": "kube-dns"}
RBAC = "rbac.authorization.k8s.io"
# Above 1024, so that it runs with no privilege at all.
DNS_PORT = 1053


def dns_image_name(release: Release) -> str:
    """The same on every architecture: each host is given its own build under this name."""
    return f"localhost/moorage/coredns:{release.origin.coredns}"


def dns_image(release: Release, architecture: str, cache: Path) -> Path:
    binary = release.binary("coredns", architecture)
    path = Path(f"{binary.package.folder(cache)}-image.tar")
    with FileLock(f"{path}.lock"):
        if not path.exists():
            files = {"coredns": binary.source(cache).read_bytes()}
            write_image(path, dns_image_name(release), files, ["/coredns"], architecture)
    return path


def dns_hosts(layout: Layout) -> list[Host]:
    """The workers that take any pod. Where every one is tainted, DNS runs on them nonetheless."""
    return [host for host in layout.workers if not _barriers(host)] or layout.workers


def manifests(layout: Layout) -> list[dict[str, Any]]:
    rules = [
        {"apiGroups": [""], "resources": ["endpoints", "services", "pods", "namespaces"], "verbs": ["list", "watch"]},
        {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": ["list", "watch"]},
    ]
    ports = [
        {"name": name, "port": 53, "targetPort": DNS_PORT, "protocol": protocol}
        for name, protocol in (("dns", "UDP"), ("dns-tcp", "TCP"))
    ]
    service = {"selector": DNS_LABELS, "clusterIP": str(layout.addressing.dns), "ports": ports}
    return [
        _binding("moorage:kubelet-api", "system:kubelet-api-admin", {"kind": "User", "name": KUBELET_CLIENT}),
        {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": "moorage:coredns"}, "rules": rules},
        _binding("moorage:coredns", "moorage:coredns", {"kind": "ServiceAccount", "name": DNS, "namespace": NAMESPACE}),
        _namespaced("v1", "ServiceAccount", DNS),
        _namespaced("v1", "ConfigMap", DNS, data={"Corefile": _corefile(layout)}),
        _namespaced("v1", "Service", "kube-dns", spec=service),
        _namespaced("apps/v1", "Deployment", DNS, spec=_deployment(layout)),
    ]


def objects(layout: Layout) -> list[Any]:
    return [codecs.from_dict(manifest) for manifest in manifests(layout)]


def _corefile(layout: Layout) -> str:
    upstreams = sorted({server for host in layout.workers for server in host.facts.nameservers})[:15]
    lines = [
        "errors",
        "health :8080",
        "ready :8181",
        f"kubernetes {layout.addressing.domain} in-addr.arpa ip6.arpa {{",
        "    fallthrough in-addr.arpa ip6.arpa",
        "}",
        f"forward . {' '.join(upstreams)}" if upstreams else "",
        "cache 5",
        "loadbalance",
        "reload",
    ]
    return f".:{DNS_PORT} {{\n" + "".join(f"    {line}\n" for line in lines if line) + "}\n"


def _deployment(layout: Layout) -> dict[str, Any]:
    container = {
        "name": DNS,
        "image": dns_image_name(layout.release),
        "imagePullPolicy": "Never",
        "command": ["/coredns", "-conf", "/etc/coredns/Corefile"],
        "resources": {"requests": {"cpu": "100m", "memory": "70Mi"}, "limits": {"memory": "170Mi"}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/coredns", "readOnly": True}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8181}, "periodSeconds": 1, "failureThreshold": 5},
        "livenessProbe": {"httpGet": {"path": "/health", "port": 8080}, "initialDelaySeconds": 60},
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65532,
            "readOnlyRootFilesystem": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    apart = {"labelSelector": {"matchLabels": DNS_LABELS}, "topologyKey": "kubernetes.io/hostname"}
    # A lost node's replica is replaced in half a minute and not the usual five.
    lost = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}
        for key in ("not-ready", "unreachable")
    ]
    hosts = dns_hosts(layout)
    # Each by name: tolerating everything would also put it on cordoned nodes.
    barriers = sorted({barrier for host in hosts for barrier in _barriers(host)})
    tolerated = [{"key": key, "operator": "Exists", "effect": effect} for key, effect in barriers]
    pod = {
        "serviceAccountName": DNS,
        "priorityClassName": "system-cluster-critical",
        "dnsPolicy": "Default",
        "nodeSelector": {f"{ROLE}/worker": "true"},
        "tolerations": [*lost, *tolerated],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "containers": [container],
        "volumes": [{"name": "config", "configMap": {"name": DNS}}],
    }
    return {
        "replicas": max(1, min(2, len(hosts))),
        "selector": {"matchLabels": DNS_LABELS},
        "strategy": {"rollingUpdate": {"maxUnavailable": 1}},
        "template": {"metadata": {"labels": DNS_LABELS}, "spec": pod},
    }


def _barriers(host: Host) -> list[tuple[str, str]]:
    return [(taint["key"], taint["effect"]) for taint in host.taints if taint["effect"] != "PreferNoSchedule"]


def _namespaced(api_version: str, kind: str, name: str, **body: Any) -> dict[str, Any]:
    metadata = {"name": name, "namespace": NAMESPACE, "labels": DNS_LABELS}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def _binding(name: str, role: str, subject: dict[str, str]) -> dict[str, Any]:
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    }
