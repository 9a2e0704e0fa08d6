"""The requests that take a GKE cluster to its spec: the control plane first, then the nodes, then their number."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from console.core.outcomes import Failed
from nodes.hosted import versions
from nodes.hosted.values import OWNER_TAG, Notes, Seen, Step, Wanted

from .api import Gke, parent_of, path_of
from .settings import DEFAULT_NODE_COUNT, DEFAULT_POOL, GKEConfig


def master_version(wanted: Wanted[GKEConfig]) -> str:
    return wanted.config.update_config.master_version or wanted.version


def first_version(wanted: Wanted[GKEConfig]) -> str:
    """A new cluster's nodes get its control plane's version, so it starts at the lower of the two."""
    master, nodes = master_version(wanted), wanted.config.update_config.node_version
    return wanted.config.initial_cluster_version or (nodes if versions.exceeds(master, nodes) else master or nodes)


def chosen_pool(config: GKEConfig, names: Iterable[str]) -> str:
    return config.node_pool_id or next(iter(names), "")


def creation(wanted: Wanted[GKEConfig]) -> Step:
    config = wanted.config
    name = config.node_pool_id or DEFAULT_POOL
    count = config.initial_node_count or config.update_config.node_count or DEFAULT_NODE_COUNT
    machines = {"machine_type": config.machine_type, "disk_size_gb": config.disk_size_gb, "labels": config.labels}
    pool = {"name": name, "initial_node_count": count, "config": machines}
    cluster: dict[str, Any] = {
        "name": wanted.name,
        "description": config.description,
        "cluster_ipv4_cidr": config.cluster_ipv4_cidr,
        "initial_cluster_version": first_version(wanted),
        "resource_labels": {OWNER_TAG: wanted.owner},
        "node_pools": [pool],
    }
    if config.enable_alpha_feature:
        # GKE refuses alpha with these on, and a release channel with them off.
        pool["management"] = {"auto_upgrade": False, "auto_repair": False}
        cluster |= {"enable_kubernetes_alpha": True, "release_channel": {"channel": "UNSPECIFIED"}}
    step = _step(wanted, "creating the cluster", "create_cluster", parent=parent_of(wanted), cluster=cluster)
    return replace(step, kind="create", sizes={name: count})


def plan(wanted: Wanted[GKEConfig], seen: Seen, notes: Notes) -> Iterator[Step]:
    config, update = wanted.config, wanted.config.update_config
    chosen = chosen_pool(config, seen.pools)
    if chosen not in seen.pools and (config.node_pool_id or update.node_count or update.node_version):
        pools = ", ".join(seen.pools) or "none"
        raise Failed("NoSuchPool", f"The cluster has no node pool '{chosen}'. It has: {pools}.")
    if versions.is_behind(seen.version, master := master_version(wanted)):
        doing, request = f"upgrading the control plane to {master}", {"desired_master_version": master}
        yield _step(wanted, doing, "update_cluster", name=path_of(wanted), update=request)
    for name, pool in seen.pools.items():
        version = (update.node_version if name == chosen else "") or wanted.version
        if versions.is_behind(pool.version, version):
            version = versions.for_nodes(version, seen.version)
            yield _update(wanted, pool, f"upgrading the pool {name} to {version}", node_version=version)
    if chosen in seen.pools:
        yield from _reshape(wanted, seen.pools[chosen], notes)


def _reshape(wanted: Wanted[GKEConfig], pool: Any, notes: Notes) -> Iterator[Step]:
    config, name = wanted.config, pool.name
    if (machine := config.machine_type) and machine != pool.config.machine_type:
        yield _update(wanted, pool, f"moving the pool {name} to {machine}", machine_type=machine)
    if (disk := config.disk_size_gb) and disk != pool.config.disk_size_gb:
        yield _update(wanted, pool, f"giving the pool {name} disks of {disk} GB", disk_size_gb=disk)
    if (config.labels or not config.attach) and config.labels != dict(pool.config.labels):
        yield _update(wanted, pool, f"labelling the nodes of {name}", labels={"labels": config.labels})
    # Only Compute Engine knows a pool's size, so this goes by what was last asked for.
    if (count := config.update_config.node_count) and count != notes.sizes.get(name):
        doing, path = f"resizing the pool {name} to {count}", f"{path_of(wanted)}/nodePools/{name}"
        yield replace(_step(wanted, doing, "set_node_pool_size", name=path, node_count=count), sizes={name: count})


def _update(wanted: Wanted[GKEConfig], pool: Any, doing: str, **change: Any) -> Step:
    return _step(wanted, doing, "update_node_pool", name=f"{path_of(wanted)}/nodePools/{pool.name}", **change)


def _step(wanted: Wanted[GKEConfig], doing: str, method: str, **request: Any) -> Step:
    return Step(doing, partial(Gke.start, wanted=wanted, method=method, request=request))
