import copy
from typing import Any
from urllib.parse import quote

from asgiref.sync import async_to_sync
from django.utils.http import url_has_allowed_host_and_scheme

from clusters.kube.client import ERRORS, Api, explain
from clusters.kube.errors import deadline
from clusters.models import Cluster
from console.core import kinds
from console.core.models import User
from console.core.pages.base import ActionPage
from console.core.pages.frame import trail
from console.core.resource import deletion, writes
from console.core.values.problems import Conflict, Invalid
from nodes.drain import eviction
from nodes.models import Node, NodePool
from nodes.pools import actions
from nodes.pools.roll_plan import RollPlan
from nodes.values.drain.plan import Pod
from nodes.values.pool_policy import natural_sort_key

MAX_NODES_PER_GROUP = 50
MAX_PODS_SHOWN = 50
LIST_PODS_TIMEOUT = 5


class Grow(ActionPage):
    def act(self, obj: NodePool) -> None:
        with writes.editing(self.user, obj) as pool:
            pool.quantity += 1
            writes.save(self.user, pool)


class Shrink(ActionPage):
    """Ask for confirmation, and then remove exactly the node that the page named."""

    http_method_names = ["get", "post"]
    template_name = "nodes/nodepool/shrink.html"

    def act(self, obj: NodePool) -> None:
        if chosen := self.request.POST.getlist("node"):
            actions.shrink(self.user, obj, chosen)
        else:
            writes.require_change(self.user, obj)
            raise Conflict("Choose the node to remove.")

    def destination(self) -> str:
        url = self.request.POST.get("next") or self.request.GET.get("next", "")
        return url if url.startswith("/") and url_has_allowed_host_and_scheme(url, None) else super().destination()

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        pool = self.object
        writes.require_change(self.user, pool)
        if node_count := pool.nodes.filter(deleted_at=None).count():
            [node, *_] = actions.nodes_to_remove(pool, node_count - 1) or actions.nodes_to_remove(pool, 0)
            others = pool.cluster.nodes.filter(worker=True, phase="Ready").exclude(pk=node.pk)
            context |= {
                "node": node,
                "refusal": _shrink_refusal(self.user, pool),
                "removed": deletion.removed_with(node),
                "is_last_worker": node.worker and node.node_name and not others.exists(),
                **_pods_on(node),
            }
        links = {"trail": trail(self.kind, pool.cluster, pool), "return_url": self.destination()}
        return super().get_context_data(object=pool, **links, **context)


def _shrink_refusal(user: User, pool: NodePool) -> str:
    smaller = copy.copy(pool)
    smaller.quantity = max(0, pool.quantity - 1)
    try:
        writes.check(user, smaller)
    except (Conflict, Invalid) as refusal:
        return str(refusal)
    return ""


def _pods_on(node: Node) -> dict[str, Any]:
    if not (node.node_name and (connection := node.cluster.connection)):
        return {"pods_error": "The cluster cannot be reached."}

    async def read() -> list[Pod]:
        async with deadline(LIST_PODS_TIMEOUT), Api(connection) as api:
            return await eviction.pods_on(api, node.name)

    try:
        pods = [pod for pod in async_to_sync(read)() if not pod.is_finished]
    except ERRORS as error:
        return {"pods_error": explain(error, connection)[1]}
    pods.sort(key=lambda pod: (bool(pod.daemon_set), pod.has_controller, pod.namespace, pod.name))
    shown = [(f"{pod.namespace}/{pod.name}", _drain_effect(pod)) for pod in pods[:MAX_PODS_SHOWN]]
    return {"pods": shown, "more_pods": len(pods) - len(shown)}


def _drain_effect(pod: Pod) -> str:
    if pod.daemon_set or pod.is_mirror:
        return "Stops with the node"
    if not pod.has_controller:
        return "Lost: it has no controller"
    return "Starts elsewhere, without its emptyDir data" if pod.has_empty_dir else "Starts elsewhere, if there is room"


class Roll(ActionPage):
    def act(self, obj: NodePool) -> None:
        given = self.request.POST
        actions.approve(self.user, obj, given.get("digest", ""), given.get("plan", ""), now="now" in given)


def _node_group(user: User, cluster: Cluster, pool: NodePool | None, return_url: str) -> dict[str, Any]:
    rows = Node.objects.for_user(user).for_display().filter(cluster=cluster, pool=pool)
    nodes = sorted(rows[: MAX_NODES_PER_GROUP + 1], key=lambda node: natural_sort_key(node.name))
    return {
        "pool": pool,
        "shrink_url": pool and pool.url("shrink", next=quote(return_url)),
        "nodes": nodes[:MAX_NODES_PER_GROUP],
        "has_more": len(nodes) > MAX_NODES_PER_GROUP,
    }


def nodes_by_pool(user: User, cluster: Cluster) -> dict[str, Any]:
    pools = cluster.nodepools.for_user(user).for_display().order_by("-etcd", "-control_plane", "name")
    can_change = not cluster.custody and cluster.is_accessible_to(user, "change")
    groups = [_node_group(user, cluster, pool, cluster.url()) for pool in (*pools, None)]
    return {
        "groups": [group for group in groups if group["pool"] or group["nodes"]],
        "node_columns": kinds.of(Node).columns,
        "add_host_url": cluster.url("nodes/_new", source="host"),
        "can_change_nodes": can_change,
        "can_add_pools": can_change and cluster.uses_engine and not cluster.deleted_at,
    }


def nodes_of_pool(user: User, pool: NodePool) -> dict[str, Any]:
    return {"group": _node_group(user, pool.cluster, pool, pool.url()), "node_columns": kinds.of(Node).columns}


def outdated_nodes(user: User, pool: NodePool) -> dict[str, Any]:
    return {"roll_plan": RollPlan.of(pool, pool.outdated_nodes)} if pool.outdated_nodes else {}
