"""The machines that an edit of a hosted cluster destroys. The cloud chooses them, so they are named by their pool."""

from typing import Any

from clusters.models import Cluster

from .values import Notes


def of_edit(old: Cluster, new: Cluster) -> list[str]:
    if old.provider_name not in (Cluster.AKS, Cluster.GKE) or not Notes.model_validate(old.hosted_state).started:
        return []
    return [
        *_in_aks(old.aks_config or {}, new.aks_config or {}),
        *_in_gke(old, old.gke_config or {}, new.gke_config or {}),
    ]


def _in_aks(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    kept, lost = {pool["name"]: pool for pool in new.get("nodePools", [])}, []
    for pool in old.get("nodePools", []):
        name, before = pool["name"], pool.get("count")
        if name not in kept:
            if not new.get("attach"):
                lost.append(f"the pool {name} with all its machines")
        elif (count := kept[name].get("count")) is not None and (before is None or count < before):
            lost.append(f"all but {count} of the machines of the pool {name}")
    return lost


def _in_gke(cluster: Cluster, old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    pool = f"the pool {new['nodePoolId']}" if new.get("nodePoolId") else "the first pool"
    if any(new.get(key) and new[key] != old.get(key) for key in ("machineType", "diskSizeGb")):
        return [f"the machines of {pool}, which new ones replace"]
    before, count = (each.get("updateConfig", {}).get("nodeCount") for each in (old, new))
    if count and count != before and count < (before or cluster.node_count):
        return [f"all but {count} of the machines of {pool} in each zone"]
    return []
