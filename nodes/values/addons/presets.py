"""The add-ons on offer, at pinned versions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from clusters.values.addressing import Addressing
from clusters.values.rke import RKEConfig

GITHUB = "https://github.com"
RAW = "https://raw.githubusercontent.com"
CALICO, FLANNEL, LOCAL_PATH, METALLB = "v3.31.7", "v0.28.9", "v0.0.37", "v0.16.1"
TRAEFIK, TRAEFIK_CHART = "v3.7.20", "41.3.0"
# The newer metrics-server needs Kubernetes 1.34.
METRICS, METRICS_CHART = "v0.8.1", "3.13.1"
BUSYBOX = "docker.io/library/busybox:1.37.0"


@dataclass(frozen=True)
class Preset:
    title: str
    namespace: str
    chart: str = ""
    version: str = ""
    manifest_url: str = ""
    #: The config is empty unless Moorage built the cluster, so only a network may depend on it.
    values: Callable[[RKEConfig], dict[str, Any]] = lambda config: {}
    #: Fits the published manifest to the cluster.
    edit: Callable[[str, RKEConfig], str] = lambda text, config: text
    #: What its pods run. A preset that lists none cannot be mirrored.
    images: tuple[str, ...] = ()

    @property
    def mirror_path(self) -> str:
        """Where a mirror has its chart or its manifest."""
        path = (self.chart or self.manifest_url).partition("://")[2]
        return f"{path}/{self.version}/chart.tgz" if self.version else path


def _calico(config: RKEConfig) -> dict[str, Any]:
    # VXLAN, since many networks drop IP in IP. The address is the one that the kubelet was given.
    network = {
        "bgp": "Disabled",
        "ipPools": [{"cidr": str(Addressing.of(config).pods), "encapsulation": "VXLAN"}],
        "nodeAddressAutodetectionV4": {"kubernetes": "NodeInternalIP"},
        "linuxDataplane": "Nftables",
    }
    extras = {name: {"enabled": False} for name in ("goldmane", "whisker")}
    return {"installation": {"cni": {"type": "Calico"}, "calicoNetwork": network}, **extras}


def _canal(text: str, config: RKEConfig) -> str:
    """The manifest hard-codes a pod range, and its flannel is too old to read the node's address from an annotation."""
    from_settings = r"configMapKeyRef:\s+name: canal-config\s+key: canal_iface"
    text = re.sub(from_settings, "fieldRef: {fieldPath: status.hostIP}", text)
    return text.replace("10.244.0.0/16", str(Addressing.of(config).pods))


def _local_path(text: str, config: RKEConfig) -> str:
    """The manifest marks no default class, and its helper runs whichever BusyBox is newest."""
    mark = '  annotations: {storageclass.kubernetes.io/is-default-class: "true"}\n'
    text = text.replace("kind: StorageClass\nmetadata:\n", f"kind: StorageClass\nmetadata:\n{mark}")
    return re.sub(r"image: (docker\.io/library/)?busybox$", f"image: {BUSYBOX}", text, flags=re.M)


def _traefik(config: RKEConfig) -> dict[str, Any]:
    """Listen on ports 80 and 443 of every worker, since the cluster may have no load balancer."""
    return {
        "image": {"tag": TRAEFIK},
        "deployment": {"kind": "DaemonSet"},
        # A second pod could not have the host's ports, so an update that surges would hang.
        "updateStrategy": {"rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0}},
        "ports": {"web": {"hostPort": 80}, "websecure": {"hostPort": 443}},
        "service": {"spec": {"type": "ClusterIP"}},
    }


NETWORKS = {
    "flannel": Preset(
        f"Flannel {FLANNEL}",
        "kube-flannel",
        chart=f"{GITHUB}/flannel-io/flannel/releases/download/{FLANNEL}/flannel.tgz",
        values=lambda config: {"podCidr": str(Addressing.of(config).pods)},
        images=(f"ghcr.io/flannel-io/flannel:{FLANNEL}", "ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3"),
    ),
    "calico": Preset(
        f"Calico {CALICO}",
        "tigera-operator",
        chart=f"{GITHUB}/projectcalico/calico/releases/download/{CALICO}/tigera-operator-{CALICO}.tgz",
        values=_calico,
    ),
    "canal": Preset(
        f"Canal {CALICO}",
        "kube-system",
        manifest_url=f"{RAW}/projectcalico/calico/{CALICO}/manifests/canal.yaml",
        edit=_canal,
        images=(
            *(f"quay.io/calico/{name}:{CALICO}" for name in ("cni", "node", "kube-controllers")),
            "docker.io/flannel/flannel:v0.24.4",
        ),
    ),
}
OFFERS = {
    "ingress": Preset(
        f"Ingress controller (Traefik, chart {TRAEFIK_CHART})",
        "traefik",
        chart="oci://ghcr.io/traefik/helm/traefik",
        version=TRAEFIK_CHART,
        values=_traefik,
        images=(f"docker.io/library/traefik:{TRAEFIK}",),
    ),
    "local-storage": Preset(
        f"Local storage (local-path-provisioner {LOCAL_PATH})",
        "kube-system",
        manifest_url=f"{RAW}/rancher/local-path-provisioner/{LOCAL_PATH}/deploy/local-path-storage.yaml",
        edit=_local_path,
        images=(f"docker.io/rancher/local-path-provisioner:{LOCAL_PATH}", BUSYBOX),
    ),
    "metallb": Preset(
        f"Load balancer addresses (MetalLB {METALLB})",
        "metallb-system",
        chart=f"{GITHUB}/metallb/metallb/releases/download/metallb-chart-{METALLB[1:]}/metallb-{METALLB[1:]}.tgz",
        values=lambda config: {"frrk8s": {"enabled": False}},
        images=tuple(f"quay.io/metallb/{name}:{METALLB}" for name in ("controller", "speaker")),
    ),
    "metrics-server": Preset(
        f"metrics-server (chart {METRICS_CHART})",
        "kube-system",
        chart=f"{GITHUB}/kubernetes-sigs/metrics-server/releases/download/metrics-server-helm-chart-{METRICS_CHART}"
        f"/metrics-server-{METRICS_CHART}.tgz",
        images=(f"registry.k8s.io/metrics-server/metrics-server:{METRICS}",),
    ),
}
PRESETS = NETWORKS | OFFERS
