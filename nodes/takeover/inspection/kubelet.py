"""Reads the kubelets' settings. Those that all share become the cluster's, and the rest stay their host's."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from clusters.values import kubelet_extra
from clusters.values.kubelet import KubeletSettings
from nodes.engine.components import user_flags
from nodes.engine.components.kubelet_settings import EVICTION

from .survey import Process, document

#: The flags that are moved into the file, where they can differ between hosts.
FLAGS_IN_FILE = {
    "cgroup-driver": "cgroupDriver",
    "resolv-conf": "resolvConf",
    "pod-manifest-path": "staticPodPath",
    "provider-id": "providerID",
    "cluster-domain": "clusterDomain",
    "cluster-dns": "clusterDNS",
}
#: Moorage's own settings stand in for these.
REPLACED = (
    *("apiVersion", "kind", "tlsCertFile", "tlsPrivateKeyFile", "rotateCertificates", "serverTLSBootstrap"),
    *("containerRuntimeEndpoint", "registerWithTaints"),
)
#: These describe a host, so a new one does not get them.
OF_HOST = ("cgroupDriver", "resolvConf", "staticPodPath", "providerID")
WHEN_ABSENT = {"cgroupDriver": "cgroupfs", "resolvConf": "/etc/resolv.conf", "clusterDomain": "cluster.local"}
#: kubeadm writes these, which are the kubelet's defaults.
DEFAULTS = {
    "healthzBindAddress": "127.0.0.1",
    "healthzPort": 10248,
    "logging": {
        "flushFrequency": 0,
        "verbosity": 0,
        "options": {"json": {"infoBufferSize": "0"}, "text": {"infoBufferSize": "0"}},
    },
}


def settings_of(kubelet: Process) -> dict[str, Any]:
    config = WHEN_ABSENT | comparable(document(kubelet.file("config")))
    for flag, key in FLAGS_IN_FILE.items():
        if flag in kubelet.flags:
            config[key] = user_flags.items(kubelet.flags[flag]) if key == "clusterDNS" else kubelet.flags[flag]
    return {key: value for key, value in config.items() if DEFAULTS.get(key) != value}


def comparable(config: dict[str, Any]) -> dict[str, Any]:
    """Leave out what is unset, and what Moorage replaces."""
    pruned = {key: value for key, value in _pruned(config).items() if key not in REPLACED}
    if isinstance(pruned.get("authentication"), dict):
        pruned["authentication"].pop("x509", None)
    return pruned


def split(
    old: Mapping[str, dict[str, Any]], own: Mapping[str, dict[str, Any]]
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """Given each host's settings and Moorage's for it, return the cluster's service, and what each host keeps."""
    left = {host: {key: value for key, value in old[host].items() if own[host].get(key) != value} for host in old}
    for config in left.values():
        if "evictionHard" in config:  # Moorage would fill in the thresholds that the kubelet took as off
            config["evictionHard"] = dict.fromkeys(EVICTION, "0%") | config["evictionHard"]
    service: dict[str, Any] = {"config": {}, "extraConfig": {}}
    for key, value in list(next(iter(left.values())).items()):
        if key in OF_HOST or any(config.get(key) != value for config in left.values()):
            continue
        if key in kubelet_extra.KEYS or _is_valid(service["config"] | {key: value}):
            service["extraConfig" if key in kubelet_extra.KEYS else "config"][key] = value
            for config in left.values():
                del config[key]
    return {key: value for key, value in service.items() if value}, left


def _is_valid(config: dict[str, Any]) -> bool:
    try:
        KubeletSettings.model_validate(config)
    except ValidationError:
        return False
    return True


def _pruned(config: dict[str, Any]) -> dict[str, Any]:
    values = {key: _pruned(value) if isinstance(value, dict) else value for key, value in config.items()}
    return {key: value for key, value in values.items() if value not in ("0s", None, {})}
