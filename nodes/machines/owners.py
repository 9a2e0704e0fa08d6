"""Wakes a node's pool and cluster when the node changes."""

from datetime import timedelta

from clusters.models import Cluster
from console.core.resource.queue import wake_all
from nodes.models import Node, NodePool

MAX_NODES_FOR_PROMPT_WAKE = 50
WAKE_DELAY_PER_NODE = timedelta(milliseconds=10)
MAX_WAKE_DELAY = timedelta(seconds=15)


def wake_pool_and_cluster(nodes: list[Node]) -> None:
    """Their reconciles read every node, so in a large cluster the wake is delayed, and one serves many changes."""
    provisioned = [node for node in nodes if not node.imported]
    if not provisioned:
        return
    clusters = Cluster.objects.filter(pk__in={node.cluster_id for node in provisioned})
    count = Node.objects.filter(cluster__in=clusters).count()
    delay = None if count <= MAX_NODES_FOR_PROMPT_WAKE else min(count * WAKE_DELAY_PER_NODE, MAX_WAKE_DELAY)
    wake_all(NodePool.objects.filter(pk__in={node.pool_id for node in provisioned}), within=delay)
    wake_all(clusters, within=delay)
