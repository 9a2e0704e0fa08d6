"""Shows and scales the pools on a Cluster API cluster's page."""

from typing import Any

from clusters.models import Cluster
from console.core.models import User
from console.core.pages.base import ActionPage
from console.core.resource import writes
from console.core.values.problems import Conflict, no_such

from .state import State


def _sizes(cluster: Cluster) -> dict[str, int]:
    return {pool["name"]: pool["replicas"] for pool in (cluster.cluster_api_config or {}).get("nodePools", [])}


def pools(user: User, cluster: Cluster) -> dict[str, Any]:
    state, sizes = State.of(cluster), _sizes(cluster)
    # Show a new size as soon as it is saved, before Cluster API has it.
    shown = [pool.model_copy(update={"wanted": sizes.get(pool.name, pool.wanted)}) for pool in state.pools]
    return {
        "machine_groups": [state.control_plane, *shown] if state.control_plane else shown,
        "control_plane_machines": state.control_plane,
        "scalable_pools": [] if cluster.deleted_at else state.declared,
    }


def lost_by_edit(old: Cluster, new: Cluster) -> list[str]:
    """List the machines that an edit destroys. Cluster API chooses which, so they are counted by pool."""
    if old.provider_name != Cluster.CLUSTER_API:
        return []
    present = {pool.name: pool.wanted for pool in State.of(old).pools} | _sizes(old)
    return [
        f"{present[name] - size} of the {present[name]} machines of the pool {name}"
        for name, size in _sizes(new).items()
        if size < present.get(name, 0)
    ]


class ScalePool(ActionPage):
    def act(self, obj: Cluster) -> None:
        name = self.request.POST.get("pool", "")
        step = -1 if self.request.POST.get("step") == "-1" else 1
        with writes.editing(self.user, obj) as cluster:
            sizes, observed = _sizes(cluster), {pool.name: pool.wanted for pool in State.of(cluster).pools}
            if name not in observed:
                raise Conflict(no_such("pool", name))
            sizes[name] = max((observed | sizes)[name] + step, 0)
            listed = [{"name": pool, "replicas": replicas} for pool, replicas in sizes.items()]
            cluster.cluster_api_config = {**(cluster.cluster_api_config or {}), "nodePools": listed}
            writes.save(self.user, cluster)
