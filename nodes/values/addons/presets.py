"""The add-ons on offer, at pinned versions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from clusters.values.addressing import Addressing

GITHUB = "https://github.com"
RAW = "https://raw.githubusercontent.com"
CALICO = "v3.31.5"
#: Canal's manifest hard-codes this pod range, which is replaced with the cluster's.
CANAL_PODS = "10.244.0.0/16"


@dataclass(frozen=True)
class Preset:
    title: str
    namespace: str
    chart: str = ""
    version: str = ""
    manifest_url: str = ""
    values: Callable[[Addressing], dict[str, Any]] = lambda addressing: {}


def _calico(addressing: Addressing) -> dict[str, Any]:
    # VXLAN, since many networks drop IP in IP. The address is the one that the kubelet was given.
    network = {
        "bgp": "Disabled",
        "ipPools": [{"cidr": str(addressing.pods), "encapsulation": "VXLAN"}],
        "nodeAddressAutodetectionV4": {"kubernetes": "NodeInternalIP"},
        "linuxDataplane": "Nftables",
    }
    extras = {name: {"enabled": False} for name in ("goldmane", "whisker")}
    return {"installation": {"cni": {"type": "Calico"}, "calicoNetwork": network}, **extras}


def _traefik(addressing: Addressing) -> dict[str, Any]:
    """Listen on ports 80 and 443 of every worker, since the cluster may have no load balancer."""
    ports = {"web": {"hostPort": 80}, "websecure": {"hostPort": 443}}
    return {"deployment": {"kind": "DaemonSet"}, "ports": ports, "service": {"type": "ClusterIP"}}


NETWORKS = {
    "flannel": Preset(
        "Flannel v0.28.1",
        "kube-flannel",
        chart=f"{GITHUB}/flannel-io/flannel/releases/download/v0.28.1/flannel.tgz",
        values=lambda addressing: {"podCidr": str(addressing.pods)},
    ),
    "calico": Preset(
        f"Calico {CALICO}",
        "tigera-operator",
        chart=f"{GITHUB}/projectcalico/calico/releases/download/{CALICO}/tigera-operator-{CALICO}.tgz",
        values=_calico,
    ),
    "canal": Preset(
        f"Canal {CALICO}", "kube-system", manifest_url=f"{RAW}/projectcalico/calico/{CALICO}/manifests/canal.yaml"
    ),
}
OFFERS = {
    "ingress": Preset(
        "Ingress controller (Traefik, chart 39.0.5)",
        "traefik",
        chart="oci://ghcr.io/traefik/helm/traefik",
        version="39.0.5",
        values=_traefik,
    ),
    "local-storage": Preset(
        "Local storage (local-path-provisioner v0.0.32)",
        "kube-system",
        manifest_url=f"{RAW}/rancher/local-path-provisioner/v0.0.32/deploy/local-path-storage.yaml",
    ),
    "metrics-server": Preset(
        "metrics-server (chart 3.13.0)",
        "kube-system",
        chart=f"{GITHUB}/kubernetes-sigs/metrics-server/releases/download/metrics-server-helm-chart-3.13.0/metrics-server-3.13.0.tgz",
    ),
}
PRESETS = NETWORKS | OFFERS
