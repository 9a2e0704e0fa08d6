"""Wakes a node's pool and cluster when the node changes."""

from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Least, Now

from clusters.models import Cluster
from console.core.resource.queue import wake_all
from nodes.models import Node, NodePool

MAX_NODES_FOR_PROMPT_WAKE = 50
WAKE_DELAY_PER_NODE, MAX_WAKE_DELAY = timedelta(milliseconds=10), timedelta(seconds=15)


def wake_pool_and_cluster(nodes: list[Node]) -> None:
    """Their reconciles read every node, so in a large cluster the wake is delayed, and one serves many changes."""
    provisioned = [node for node in nodes if not node.imported]
    if not provisioned:
        return
    clusters = Cluster.objects.filter(pk__in={node.cluster_id for node in provisioned})
    count = Node.objects.filter(cluster__in=clusters).count()
    for owners in (NodePool.objects.filter(pk__in={node.pool_id for node in provisioned}), clusters):
        if count <= MAX_NODES_FOR_PROMPT_WAKE:
            wake_all(owners)
        else:
            with transaction.atomic(savepoint=False):
                uids = list(owners.filter(halted=False).locked().values_list("pk", flat=True))
                soon = Now() + min(count * WAKE_DELAY_PER_NODE, MAX_WAKE_DELAY)
                owners.filter(pk__in=uids).update(due_at=Least("due_at", soon))
