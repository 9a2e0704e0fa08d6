"""The kubelet's hardened defaults, and the settings of its cluster and its pool on top of them."""

from functools import reduce
from typing import Any

from console.core.values.nested import merge_patch
from nodes.engine.topology.layout import Host, Layout
from nodes.values.releases.versions import version_tuple

from . import user_flags
from .base import CIPHERS

MIN_RESERVED_MIB, MAX_RESERVED_MIB = 128, 2048
#: The kubelet's defaults, which it drops entirely as soon as one threshold is given.
EVICTION = {
    "memory.available": "100Mi",
    "nodefs.available": "10%",
    "nodefs.inodesFree": "5%",
    "imagefs.available": "15%",
    "imagefs.inodesFree": "5%",
}
CPU_STATE = "/var/lib/kubelet/cpu_manager_state"


def completed(config: dict[str, Any], layout: Layout, host: Host) -> dict[str, Any]:
    if version_tuple(layout.release.version) >= (1, 35) and not host.facts.cgroup_v2:
        config = config | {"failCgroupV1": False}
    if layout.is_hardened:
        config = config | _reservations(host)
        config |= {"podPidsLimit": 16384, "tlsMinVersion": "VersionTLS12", "tlsCipherSuites": list(CIPHERS)}
    given = chosen(layout, host)
    if "evictionHard" in given:
        config = {"evictionHard": EVICTION} | config
    return merge_patch(config, given)


def chosen(layout: Layout, host: Host) -> dict[str, Any]:
    """Return what the user has set. A pool's settings override its cluster's, and those a host's from before."""
    service = layout.config.services.kubelet
    of_cluster = (service.extra_config or {}) | (service.config.given() if service.config else {})
    return reduce(merge_patch, (of_cluster, dict(layout.pools.get(host.pool, {}))), host.facts.kubelet)


def cpu_policy(layout: Layout, host: Host) -> str:
    flag = user_flags.of(layout.config.services.kubelet).get("cpu-manager-policy")
    return flag or chosen(layout, host).get("cpuManagerPolicy", "none")


def drop_other_cpu_state(layout: Layout, host: Host) -> str:
    """The kubelet does not start with the state of another CPU manager policy."""
    name = "static" if cpu_policy(layout, host) == "static" else "none"
    return f"""grep -qsF '"policyName":"{name}"' {CPU_STATE} || rm -f {CPU_STATE}\n"""


def _reservations(host: Host) -> dict[str, Any]:
    """etcd and the control plane are units and not pods, so their share is reserved too."""
    share = min(max(host.facts.memory_mib // 20, MIN_RESERVED_MIB), MAX_RESERVED_MIB)
    is_member = host.etcd or host.control_plane
    return {
        "systemReserved": {"cpu": "50m", "memory": f"{share}Mi"},
        "kubeReserved": {"cpu": "250m" if is_member else "50m", "memory": f"{share * (4 if is_member else 1)}Mi"},
    }
