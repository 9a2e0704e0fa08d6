"""The kubelet and kube-proxy, and the labels and taints of a node's roles."""

import re
from typing import Any

from clusters.pki.certificates import Request
from nodes.engine.topology.layout import Host, Layout
from nodes.host_paths import CONFIG, PKI, authority_path

from . import kubelet_settings, network, proxy_settings, user_flags
from .base import QUICK_FAILOVER, Component, as_json, kubeconfig_file, kubeconfig_path, service

ROLE = "node-role.kubernetes.io"
# kube-proxy empties a lost endpoint's chain, and deletes it later. Since 1.33 it assumes that the chains it finds at
# startup are filled, so an endpoint that comes back during a restart would stay dead.
DROP_EMPTY_CHAINS = """
systemctl stop kube-proxy
nft list table ip kube-proxy 2>/dev/null | grep -B 1 '^.}$' | grep -o 'chain endpoint-[^ ]*' | while read -r _ chain; do
    nft delete chain ip kube-proxy "$chain" || nft delete table ip kube-proxy || true
done
"""


def role_labels(layout: Layout, host: Host) -> dict[str, str]:
    roles = {"etcd": host.etcd, "control-plane": host.control_plane, "worker": host.worker}
    roles["load-balancer"] = host.load_balancer
    labels = {f"{ROLE}/{role}": "true" for role, has_role in roles.items() if has_role}
    return labels | (layout.inherited.control_plane_labels if host.control_plane else {})


def network_annotations(layout: Layout, host: Host) -> dict[str, str]:
    own = layout.with_config(host.configs.get("node"))
    if own.is_hardened and own.config.network_plugin in ("flannel", "canal"):
        # flannel would otherwise use the interface of the default route, which may be public and firewalled.
        return {"flannel.alpha.coreos.com/node-public-ip": host.internal_address}
    if layout.addons.enforces_policies:
        # kube-router takes every other address in these for a new pod's, and blocks it. The first two are the host's.
        pods = host.pod_cidr.address_exclude(next(host.pod_cidr.subnets(new_prefix=31)))
        return {"kube-router.io/pod-cidrs": ",".join(map(str, sorted(pods)))}
    return {}


def role_taints(host: Host) -> list[dict[str, str]]:
    if host.worker:
        return []
    role = "etcd" if host.etcd else "load-balancer"
    if host.control_plane:
        role = "control-plane"
    return [{"key": f"{ROLE}/{role}", "effect": "NoSchedule"}]


def kubelet(layout: Layout, host: Host) -> Component:
    unit, binary, path = "kubelet", layout.binary("kubelet", host), f"{CONFIG}/kubelet.json"
    config: dict[str, Any] = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": True},
            "x509": {"clientCAFile": authority_path("kubernetes")},
        },
        "authorization": {"mode": "Webhook"},
        "readOnlyPort": 0,
        "tlsCertFile": f"{PKI}/{unit}.crt",
        "tlsPrivateKeyFile": f"{PKI}/{unit}.key",
        "clusterDNS": [str(layout.addressing.dns)],
        "clusterDomain": layout.addressing.domain,
        "resolvConf": host.facts.resolv_conf,
        "containerRuntimeEndpoint": f"unix://{host.runtime.socket}",
        "cgroupDriver": host.facts.cgroup_driver,
        "registerWithTaints": [*role_taints(host), *host.taints],
    }
    if host.facts.shares_kernel:
        # Swap and disk belong to the outer machine, and a garbage-collected image could not be pulled again.
        config |= {
            "failSwapOn": False,
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": "100Mi", "nodefs.available": "500Mi", "imagefs.available": "500Mi"},
        }
    config = kubelet_settings.completed(config, layout, host)
    flags = {
        "config": path,
        "kubeconfig": kubeconfig_path(unit),
        "hostname-override": host.name,
        "node-ip": host.internal_address,
    }
    after = f"containerd.service {network.UNIT}.service"
    merged = _merged_taints(layout, config["registerWithTaints"])
    files = service(layout, unit, binary, flags, QUICK_FAILOVER, after=after, merged=merged)
    files |= kubeconfig_file(layout, unit)
    # The host's name is left out of the SANs: a node called "kubernetes" could otherwise pose as the API server.
    request = Request(f"system:node:{host.name}", "system:nodes", names=(host.internal_address,))
    return Component(
        unit,
        files | {path: as_json(config)},
        {f"{PKI}/{unit}": ("kubernetes", request)},
        (binary,),
        preparation=kubelet_settings.drop_other_cpu_state(layout, host),
    )


def _merged_taints(layout: Layout, taints: list[dict[str, str]]) -> dict[str, str]:
    """--register-with-taints replaces the config file's list, which would open a control-plane node to any pod."""
    given = user_flags.of(layout.config.services.kubelet).get("register-with-taints")
    if layout.config_revision < 2 or given is None or not taints:
        return {}
    entries = [
        *(f"{taint['key']}={taint.get('value', '')}:{taint['effect']}" for taint in taints),
        *user_flags.items(given),
    ]
    # An API server refuses a node that has a key twice with one effect.
    unique = {(re.split("[=:]", entry)[0], entry.rpartition(":")[2]): entry for entry in entries}
    return {"register-with-taints": ",".join(unique.values())}


def kube_proxy(layout: Layout, host: Host) -> Component:
    unit, binary, path = "kube-proxy", layout.binary("kube-proxy", host), f"{CONFIG}/kube-proxy.json"
    config: dict[str, Any] = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "mode": proxy_settings.DEFAULT_MODE,
        "clientConnection": {"kubeconfig": kubeconfig_path(unit)},
        "clusterCIDR": str(layout.addressing.pods),
        "hostnameOverride": host.name,
    }
    if host.facts.shares_kernel:
        config["conntrack"] = {"maxPerCore": 0}  # the table's size belongs to the outer machine
    if layout.is_hardened:
        config["nodePortAddresses"] = ["0.0.0.0/0"]  # in nftables mode the default is the internal address alone
    if layout.config_revision >= 2:
        proxy_settings.add_to(config, user_flags.of(layout.config.services.kubeproxy))
    files = service(layout, unit, binary, {"config": path}, QUICK_FAILOVER, after=f"{network.UNIT}.service")
    files |= kubeconfig_file(layout, unit) | {path: as_json(config)}
    request = Request("system:kube-proxy")
    return Component(unit, files, {f"{PKI}/{unit}": ("kubernetes", request)}, (binary,), preparation=DROP_EMPTY_CHAINS)
