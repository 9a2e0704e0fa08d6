"""The objects that the engine creates in a cluster: the API server's access to kubelets, and CoreDNS."""

from pathlib import Path
from typing import Any

from filelock import FileLock
from lightkube import codecs

from nodes.binaries.images import write_image
from nodes.binaries.releases import Release
from nodes.engine.components import policy, resolvers
from nodes.engine.components.control_plane import KUBELET_CLIENT
from nodes.engine.components.node import ROLE, role_taints
from nodes.engine.topology import image_labels
from nodes.engine.topology.layout import Host, Layout

from . import corefile

NAMESPACE = "kube-system"
DNS = "coredns"
DNS_SERVICE = "kube-dns"
#: A second Deployment, for as long as the first has no node to run on.
STANDBY = "coredns-standby"
DNS_LABELS = {"k8s-app": "kube-dns"}
PORTS = (("dns", "UDP"), ("dns-tcp", "TCP"))
WORKERS = {f"{ROLE}/worker": "true"}
RBAC = "rbac.authorization.k8s.io"


def dns_image_name(release: Release) -> str:
    """The name is the same on every architecture: each host imports its own build under it."""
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
    """Return the untainted workers. If every worker is tainted, DNS runs on them anyway."""
    return [host for host in layout.workers if not _blocking_taints(host)] or layout.workers


def standby_hosts(layout: Layout) -> list[Host]:
    """Return where DNS runs while none of its usual hosts accepts pods: other workers, or else the control plane."""
    if any(host.takes_pods for host in dns_hosts(layout)):
        return []
    workers = [host for host in layout.workers if host.takes_pods]
    return (workers or [host for host in layout.control_planes if host.takes_pods])[:3]


def manifests(layout: Layout) -> list[dict[str, Any]]:
    layout = layout.addons
    dns = [] if layout.inherited.keeps_dns else _dns(layout)
    return [*(_policy_access() if layout.enforces_policies else ()), kubelet_access(), *dns]


def kubelet_access() -> dict[str, Any]:
    return binding("moorage:kubelet-api", "system:kubelet-api-admin", {"kind": "User", "name": KUBELET_CLIENT})


def _dns(layout: Layout) -> list[dict[str, Any]]:
    rules = [
        {"apiGroups": [""], "resources": ["endpoints", "services", "pods", "namespaces"], "verbs": ["list", "watch"]},
        {"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": ["list", "watch"]},
    ]
    ports = [
        {"name": name, "port": 53, "targetPort": corefile.port(layout), "protocol": protocol}
        for name, protocol in PORTS
    ]
    service = {"selector": DNS_LABELS, "clusterIP": str(layout.addressing.dns), "ports": ports}
    result = [
        {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": "moorage:coredns"}, "rules": rules},
        binding("moorage:coredns", "moorage:coredns", {"kind": "ServiceAccount", "name": DNS, "namespace": NAMESPACE}),
        _namespaced("v1", "ServiceAccount", DNS),
        _namespaced("v1", "ConfigMap", DNS, data={"Corefile": corefile.text(layout)}),
        _namespaced("v1", "Service", DNS_SERVICE, spec=service),
        _namespaced("apps/v1", "Deployment", DNS, spec=_deployment(layout, dns_hosts(layout))),
    ]
    if hosts := standby_hosts(layout):
        result.append(_namespaced("apps/v1", "Deployment", STANDBY, spec=_standby(layout, hosts)))
    return result


def _policy_access() -> list[dict[str, Any]]:
    watched = {
        "": ["namespaces", "nodes", "pods", "services"],
        "discovery.k8s.io": ["endpointslices"],
        "networking.k8s.io": ["networkpolicies"],
    }
    rules = [{"apiGroups": [group], "resources": kinds, "verbs": ["list", "watch"]} for group, kinds in watched.items()]
    rules.append({"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]})
    role = {"apiVersion": f"{RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": policy.USER}, "rules": rules}
    return [role, binding(policy.USER, policy.USER, {"kind": "User", "name": policy.USER})]


def objects(layout: Layout) -> list[Any]:
    return [codecs.from_dict(manifest) for manifest in manifests(layout)]


def _deployment(layout: Layout, hosts: list[Host]) -> dict[str, Any]:
    container: dict[str, Any] = {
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
    one_per_node = {"labelSelector": {"matchLabels": DNS_LABELS}, "topologyKey": "kubernetes.io/hostname"}
    pod: dict[str, Any] = {
        "serviceAccountName": DNS,
        "priorityClassName": "system-cluster-critical",
        "dnsPolicy": "Default",
        "nodeSelector": dict(WORKERS),
        "tolerations": tolerations(hosts),
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [one_per_node]}},
        "containers": [container],
        "volumes": [{"name": "config", "configMap": {"name": DNS}}],
    }
    if layout.is_hardened:
        pod["nodeSelector"] |= image_labels.of([container["image"]])
        pod["securityContext"] = {
            "seccompProfile": {"type": "RuntimeDefault"},
            "sysctls": [{"name": "net.ipv4.ip_unprivileged_port_start", "value": str(corefile.PORT)}],
        }
        pod["volumes"].append(
            {"name": "resolvers", "hostPath": {"path": resolvers.FOLDER, "type": "DirectoryOrCreate"}}
        )
        container["volumeMounts"].append({"name": "resolvers", "mountPath": corefile.RESOLVERS, "readOnly": True})
        # Named, since a NetworkPolicy may refer to them so.
        container["ports"] = [{"name": name, "containerPort": corefile.PORT, "protocol": kind} for name, kind in PORTS]
    return {
        "replicas": max(1, min(2, len(hosts))),
        "selector": {"matchLabels": DNS_LABELS},
        "strategy": {"rollingUpdate": {"maxUnavailable": 1}},
        "template": {"metadata": {"labels": DNS_LABELS}, "spec": pod},
    }


def tolerations(hosts: list[Host]) -> list[dict[str, Any]]:
    # A lost node's replica is replaced after 30 seconds, instead of the default five minutes.
    on_lost_node = [
        {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30}
        for key in ("not-ready", "unreachable")
    ]
    # Tolerate each taint by name: tolerating everything would also put the pods on cordoned nodes.
    taints = sorted({taint for host in hosts for taint in _blocking_taints(host)})
    return [*on_lost_node, *({"key": key, "operator": "Exists", "effect": effect} for key, effect in taints)]


def _standby(layout: Layout, hosts: list[Host]) -> dict[str, Any]:
    spec, labels = _deployment(layout, hosts), DNS_LABELS | {"moorage.io/standby": "true"}
    pod = spec["template"]["spec"]
    if selector := {key: value for key, value in pod.pop("nodeSelector").items() if key not in WORKERS}:
        pod["nodeSelector"] = selector
    by_name = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [host.name]}]} for host in hosts]
    pod["affinity"]["nodeAffinity"] = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": by_name}}
    return spec | {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}


def _blocking_taints(host: Host) -> list[tuple[str, str]]:
    taints = (*role_taints(host), *(host.taints if host.current_taints is None else host.current_taints))
    return [(taint["key"], taint["effect"]) for taint in taints if taint["effect"] != "PreferNoSchedule"]


def _namespaced(api_version: str, kind: str, name: str, **body: Any) -> dict[str, Any]:
    metadata = {"name": name, "namespace": NAMESPACE, "labels": DNS_LABELS}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def binding(name: str, role: str, subject: dict[str, str]) -> dict[str, Any]:
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    }
