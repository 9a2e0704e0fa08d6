"""Plans the requests for an AKS cluster: the control plane first, then pool by pool, with removals last."""

from collections.abc import Iterator
from functools import partial
from ipaddress import IPv4Network
from typing import Any

from clusters.providers import versions
from console.core.outcomes import Failed
from nodes.hosted.values import OWNER_TAG, DesiredCluster, ObservedCluster, State, Step

from .api import Aks
from .settings import DEFAULT_SIZE, AKSConfig, AKSNodePool

NEEDS_NEW_POOL = "AKS cannot change this in a pool. Add another pool, and then remove this one."


def plan_creation(desired: DesiredCluster[AKSConfig]) -> Step:
    config = desired.config
    is_overlay = config.network_plugin in ("", "overlay")
    network = {
        "networkPlugin": "azure" if is_overlay else config.network_plugin,
        "networkPluginMode": "overlay" if is_overlay else "",
        "networkPolicy": config.network_policy,
        "podCidr": config.pod_cidr,
        "serviceCidr": config.service_cidr,
        "dnsServiceIP": config.dns_service_ip or (config.service_cidr and str(IPv4Network(config.service_cidr)[10])),
    }
    pools = [{"name": pool.name, **_new_pool(desired, pool, "", config.subnet_id)} for pool in config.node_pools]
    properties = {
        "kubernetesVersion": desired.version,
        "dnsPrefix": config.dns_prefix or f"moorage-{desired.owner[:12]}",
        "enableRBAC": True,
        "networkProfile": _without_empty(network),
        "agentPoolProfiles": pools,
    }
    body = {
        "location": config.location,
        "tags": {OWNER_TAG: desired.owner},
        "identity": {"type": "SystemAssigned"},
        "properties": _without_empty(properties),
    }
    return Step("creating the cluster", partial(Aks.create, desired=desired, body=body), "create")


def plan_changes(desired: DesiredCluster[AKSConfig], observed: ObservedCluster, state: State) -> Iterator[Step]:
    listed = {pool.name: pool for pool in desired.config.node_pools}
    unwanted = [
        name
        for name, pool in observed.pools.items()
        if name not in listed and not desired.config.attach and (pool.tags or {}).get(OWNER_TAG) == desired.owner
    ]
    remaining = {name: pool for name, pool in observed.pools.items() if name not in unwanted}
    change_cluster = partial(Aks.change, desired=desired, observed=observed)

    def change_pool(doing: str, name: str, **properties: Any) -> Step:
        return Step(doing, partial(Aks.change_pool, desired=desired, name=name, properties=properties))

    if versions.is_behind(observed.version, desired.version):
        upgrade = partial(change_cluster, properties={"kubernetesVersion": desired.version})
        yield Step(f"upgrading the control plane to {desired.version}", upgrade)
    for name in remaining:
        version = (listed[name].orchestrator_version if name in listed else "") or desired.version
        if versions.is_behind(observed.pool_versions[name], version):
            version = versions.for_nodes(version, observed.version)
            yield change_pool(f"upgrading the pool {name} to {version}", name, orchestratorVersion=version)
    # System pools first, since there must be one at all times.
    for pool in sorted(listed.values(), key=lambda pool: pool not in desired.config.system_pools):
        if pool.name in remaining:
            for doing, properties in _differences(desired.config, pool, remaining[pool.name]):
                yield change_pool(doing, pool.name, **properties)
        else:
            subnet = next((other.vnet_subnet_id for other in observed.pools.values()), None) or ""
            add = partial(Aks.add_pool, desired=desired, name=pool.name)
            yield Step(
                f"adding the pool {pool.name}",
                partial(add, properties=_new_pool(desired, pool, observed.version, subnet)),
            )
    for name in unwanted:
        yield Step(f"removing the pool {name}", partial(Aks.remove_pool, desired=desired, name=name))
    # After a failure AKS reports the requested values as current, and continues only when the request is repeated.
    if state.unsettled:
        for name, actual in remaining.items():
            if actual.provisioning_state != "Succeeded":
                yield change_pool(f"resuming work on the pool {name}", name)
        if observed.is_broken:
            yield Step("resuming work on the cluster", partial(change_cluster, properties={}))


def _differences(config: AKSConfig, pool: AKSNodePool, actual: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    name = pool.name
    if pool.vm_size.lower() not in ("", actual.vm_size.lower()):
        raise Failed("PoolDiffers", f"The pool {name} has the size {actual.vm_size}. {NEEDS_NEW_POOL}")
    if pool.os_disk_size_gb not in (None, actual.os_disk_size_gb):
        raise Failed("PoolDiffers", f"The pool {name} has disks of {actual.os_disk_size_gb} GB. {NEEDS_NEW_POOL}")
    mode = "System" if pool in config.system_pools else pool.mode
    if mode and mode != actual.mode:
        yield f"making {name} a {mode} pool", {"mode": mode}
    scaling = {"enableAutoScaling": bool(pool.max_count), "minCount": pool.min_count, "maxCount": pool.max_count}
    bounds = (actual.min_count, actual.max_count) if actual.enable_auto_scaling else (None, None)
    is_unmanaged = config.attach and pool.count is None and not pool.max_count
    if bounds != (pool.min_count, pool.max_count) and not is_unmanaged:
        setting = f"from {pool.min_count} to {pool.max_count}" if pool.max_count else "off"
        count = min(max(actual.count, pool.min_count or 0), pool.max_count or actual.count)  # AKS wants it in bounds
        yield f"setting autoscaling of the pool {name} {setting}", scaling | {"count": count}
    if pool.count not in (None, actual.count):
        yield f"resizing the pool {name} to {pool.count}", {"count": pool.count}
    if (pool.node_labels or not config.attach) and pool.node_labels != dict(actual.node_labels or {}):
        yield f"labelling the nodes of {name}", {"nodeLabels": pool.node_labels}


def _new_pool(desired: DesiredCluster[AKSConfig], pool: AKSNodePool, control_plane: str, subnet: str) -> dict[str, Any]:
    version = pool.orchestrator_version or control_plane
    properties = {
        "type": "VirtualMachineScaleSets",
        "osType": "Linux",
        "mode": "System" if pool in desired.config.system_pools else "User",
        "count": next(count for count in (pool.count, pool.min_count, 1) if count is not None),
        "vmSize": pool.vm_size or DEFAULT_SIZE,
        "osDiskSizeGB": pool.os_disk_size_gb,
        "enableAutoScaling": bool(pool.max_count),
        "minCount": pool.min_count,
        "maxCount": pool.max_count,
        "orchestratorVersion": versions.for_nodes(version, control_plane) if version else "",
        "nodeLabels": pool.node_labels,
        "vnetSubnetID": subnet,
        "tags": {OWNER_TAG: desired.owner},
    }
    return _without_empty(properties)


def _without_empty(properties: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in properties.items() if value not in (None, "", {})}
