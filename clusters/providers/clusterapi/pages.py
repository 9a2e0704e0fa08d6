"""The pools on a cluster's page."""

from typing import Any

from clusters.models import Cluster
from console.core.models import User
from console.core.pages.base import ActionPage
from console.core.resource import writes
from console.core.values.problems import Conflict, no_such

from .notes import Notes


def _sizes(cluster: Cluster) -> dict[str, int]:
    return {pool["name"]: pool["replicas"] for pool in (cluster.cluster_api_config or {}).get("nodePools", [])}


def pools(user: User, cluster: Cluster) -> dict[str, Any]:
    notes, sizes = Notes.of(cluster), _sizes(cluster)
    # A size shows as soon as it is saved, and not only once Cluster API has it.
    shown = [pool.model_copy(update={"wanted": sizes.get(pool.name, pool.wanted)}) for pool in notes.pools]
    return {
        "machine_groups": [*filter(None, [notes.control_plane]), *shown],
        "control_plane_machines": notes.control_plane,
        "scalable_pools": [] if cluster.deleted_at else notes.declared,
    }


def lost_by_edit(old: Cluster, new: Cluster) -> list[str]:
    """Cluster API chooses the machines, so they are named by their pool."""
    if old.provider_name != Cluster.CLUSTER_API:
        return []
    present = {pool.name: pool.wanted for pool in Notes.of(old).pools} | _sizes(old)
    return [
        f"{present[name] - size} of the {present[name]} machines of the pool {name}"
        for name, size in _sizes(new).items()
        if size < present.get(name, 0)
    ]


class ScalePool(ActionPage):
    def act(self, obj: Cluster) -> None:
        name, step = self.request.POST.get("pool", ""), -1 if self.request.POST.get("step") == "-1" else 1
        with writes.editing(self.user, obj) as cluster:
            sizes, seen = _sizes(cluster), {pool.name: pool.wanted for pool in Notes.of(cluster).pools}
            if name not in seen:
                raise Conflict(no_such("pool", name))
            sizes[name] = max((seen | sizes)[name] + step, 0)
            listed = [{"name": each, "replicas": replicas} for each, replicas in sizes.items()]
            cluster.cluster_api_config = {**(cluster.cluster_api_config or {}), "nodePools": listed}
            writes.save(self.user, cluster)
