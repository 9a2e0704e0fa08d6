from typing import Any

from clusters.models import Cluster
from console.core import kinds, writes
from console.core.models import User
from console.core.pages.base import ActionPage

from ..models import Node, NodePool
from ..pool_policy import natural
from ..pools import actions
from ..pools.replacement import Replacement

MOST_NODES_PER_GROUP = 50


class Resize(ActionPage):
    step: int

    def act(self, obj: NodePool) -> None:
        with writes.editing(self.user, obj) as pool:
            pool.quantity += self.step
            writes.save(self.user, pool)


class Grow(Resize):
    step = 1


class Shrink(Resize):
    step = -1

    def act(self, obj: NodePool) -> None:
        if chosen := self.request.POST.getlist("node"):
            actions.shrink(self.user, obj, chosen)
        else:
            super().act(obj)


class Roll(ActionPage):
    def act(self, obj: NodePool) -> None:
        actions.approve(self.user, obj, *(self.request.POST.get(key, "") for key in ("digest", "plan")))


class StopRoll(ActionPage):
    def act(self, obj: NodePool) -> None:
        actions.withdraw(self.user, obj)


def _group(user: User, cluster: Cluster, pool: NodePool | None) -> dict[str, Any]:
    rows = Node.objects.for_user(user).for_display().filter(cluster=cluster, pool=pool)
    nodes = sorted(rows[: MOST_NODES_PER_GROUP + 1], key=lambda node: natural(node.name))
    return {"pool": pool, "nodes": nodes[:MOST_NODES_PER_GROUP], "has_more": len(nodes) > MOST_NODES_PER_GROUP}


def nodes_by_pool(user: User, cluster: Cluster) -> dict[str, Any]:
    pools = cluster.nodepools.for_user(user).for_display().order_by("-etcd", "-control_plane", "name")
    groups = [_group(user, cluster, pool) for pool in (*pools, None)]
    return {
        "groups": [group for group in groups if group["pool"] or group["nodes"]],
        "node_columns": kinds.of(Node).columns,
        "add_host_url": cluster.url("nodes/_new", source="host"),
        "can_add_pools": cluster.uses_engine and not cluster.deleted_at and cluster.is_open_to(user, "change"),
    }


def nodes_of_pool(user: User, pool: NodePool) -> dict[str, Any]:
    return {"group": _group(user, pool.cluster, pool), "node_columns": kinds.of(Node).columns}


def outdated_nodes(user: User, pool: NodePool) -> dict[str, Any]:
    return {"replacement": Replacement.of(pool, pool.outdated_nodes)} if pool.outdated_nodes else {}
