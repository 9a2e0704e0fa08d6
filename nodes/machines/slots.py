"""Limits how many machines a worker process creates or removes at the same time."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models.functions import Now

from console.core.outcomes import Wait, jittered, throttled
from console.core.resource.queue import wake_all
from console.core.values.conditions import RECONCILED
from nodes.models import Node

# A provider can take minutes, so some of a cluster's threads, and of the worker's, are kept for short work.
MAX_PER_CLUSTER = 10
MAX_TOTAL = 22
POLLS_PER_SECOND = 10
QUEUED = "Queued"

#: The slots in use, by cluster uid, by tenant uid, and under "total".
_in_use = Counter[object]()
_lock = threading.Lock()


@contextmanager
def machine_slot(node: Node) -> Iterator[None]:
    """Hold a slot for the duration of the block, or raise Wait if none is free."""
    keys = Counter[object]([node.cluster_id, node.tenant_id, "total"])
    with _lock:
        is_free = _in_use[node.cluster_id] < MAX_PER_CLUSTER and _in_use["total"] < MAX_TOTAL
        if is_free:
            _in_use.update(keys)
    if not is_free:
        # A freed slot wakes the next node. However many nodes wait, they poll at the same total rate.
        seconds = throttled(node.cluster.nodes.count(), POLLS_PER_SECOND, at_least=1)
        raise Wait(QUEUED, "Waiting for its turn: other machines are being made or removed.", jittered(seconds))
    try:
        yield
    finally:
        with _lock:
            _in_use.subtract(keys)
        _wake_next()


def _wake_next() -> None:
    """Wake a queued node of the tenant, and then the cluster, with the fewest slots in use."""
    queued = Node.objects.filter(due_at__gt=Now(), conditions__contains=[{"type": RECONCILED, "reason": QUEUED}])
    heads = queued.order_by("cluster_id", "due_at").distinct("cluster_id").values_list("pk", "tenant", "cluster")
    ranked = [(_in_use[tenant], _in_use[cluster], uid) for uid, tenant, cluster in heads]
    if eligible := [rank for rank in ranked if rank[1] < MAX_PER_CLUSTER]:
        wake_all(Node.objects.filter(pk=min(eligible)[2]))
