"""Grows a pool for pods that would fit it, and lets go of nodes that stay empty."""

import time
from datetime import datetime, timedelta

from django.utils import timezone

from clusters.kube import quantities
from clusters.kube.calls import call_api
from console.core.models import Event
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.values.conditions import Condition
from console.core.values.problems import Invalid
from nodes.engine.components.node import ROLE
from nodes.models import Node, NodePool

from . import actions, batches, census, fit, repair
from .census import Census

CONDITION = "Autoscaling"
POLL_SECONDS = 5
# In a large cluster reading the pods is slow, and may take this share of the time at most.
BUSY_SHARE = 0.05
# The scheduler is still filling a node that became ready this lately.
SETTLING = timedelta(seconds=15)
COMMON_LABELS = {"kubernetes.io/os": "linux", f"{ROLE}/worker": "true"}


def reconcile(pool: NodePool, run: Run) -> float:
    connection, started = pool.cluster.connection, time.monotonic()
    if not (connection and pool.cluster.condition("Ready").status):
        run.write(Condition(CONDITION, None, "ClusterNotReady", "Waiting for the cluster to be ready."), empty_since={})
        return POLL_SECONDS
    try:
        pods = call_api(run, connection, census.take)
    except Retry as retry:
        run.write(Condition(CONDITION, False, retry.reason, retry.message), empty_since={})
        return POLL_SECONDS
    with writes.editing(None, pool) as current:
        if current.is_autoscaled and not (current.deleted_at or current.cluster.deleted_at):
            run.write(_scale(current, pods, run))
    return max(POLL_SECONDS, (time.monotonic() - started) / BUSY_SHARE)


def _scale(pool: NodePool, pods: Census, run: Run) -> Condition:
    now, nodes = timezone.now(), [node for node in pool.read_nodes() if not node.deleted_at]
    pool.node_shape = _learn_shape(pool, nodes, pods)
    shape, rivals = _shape(pool), list(map(_shape, _pools_ahead_of(pool)))
    waiting = [pod for pod in pods.waiting if fit.fits(pod, shape) and not any(fit.fits(pod, each) for each in rivals)]
    # A cordoned node is someone's to look at: it takes no pod, and is not removed.
    usable = {node.name for node in nodes if node.state == "Ready"}
    empty = usable - pods.occupied(usable)
    # Empty nodes count as room. So a pod that they would not take after all costs one machine, and no more.
    coming = {node.name for node in nodes if _is_coming(node, now)}
    shortfall = fit.nodes_needed(waiting, shape) - len(empty | coming) - max(0, pool.quantity - len(nodes))
    idle = [str(node.uid) for node in nodes if node.name in empty and not waiting]
    run.write(node_shape=pool.node_shape, empty_since=(since := repair.keep_times(pool.empty_since, idle, now)))
    if shortfall > 0:
        return _grow(pool, shortfall, len(waiting))
    left = repair.seconds_left(since, pool.scale_down_after, now)
    stale = sorted((node for node in nodes if left.get(str(node.uid), 1) <= 0), key=lambda node: node.created_at)
    spare = min(min(pool.quantity, len(nodes)) - (pool.min_quantity or 0), batches.SIZE)
    if leaving := [node.name for node in stale[::-1][: max(0, spare)] if not pool.is_rolling]:
        actions.shrink(None, pool, leaving)
        Event.record(pool, "ScaledDown", f"Let go of {', '.join(leaving)}, empty for {pool.scale_down_after} s")
    message = f"{_pods(len(waiting))} for the new nodes." if waiting else "No pod waits that its nodes would take."
    return Condition(CONDITION, True, "Growing" if waiting else "Steady", message)


def _grow(pool: NodePool, shortfall: int, waiting: int) -> Condition:
    assert pool.max_quantity is not None
    if pool.quantity >= pool.max_quantity:
        return Condition(
            CONDITION, False, "AtMaximum", f"{_pods(waiting)}, and the pool has its maximum of {pool.quantity}."
        )
    pool.quantity = min(pool.quantity + shortfall, pool.max_quantity)
    try:
        writes.save(None, pool)
    except Invalid as invalid:
        return Condition(CONDITION, False, "Refused", str(invalid))
    Event.record(pool, "ScaledUp", f"Grew to {pool.quantity}, since {_pods(waiting)} that its nodes would take")
    return Condition(CONDITION, True, "Growing", f"{_pods(waiting)} for the new nodes.")


def _is_coming(node: Node, now: datetime) -> bool:
    ready = node.condition("Ready")
    return not node.has_been_ready or (node.is_ready and now - datetime.fromisoformat(ready.since) < SETTLING)


def _pools_ahead_of(pool: NodePool) -> list[NodePool]:
    """Of the pools that would take a pod, the first by name grows, until it is full or broken."""
    earlier = pool.cluster.nodepools.for_display().filter(name__lt=pool.name, max_quantity__gt=0, deleted_at=None)
    return [each for each in earlier if each.condition(CONDITION).status is not False and each.state != "Degraded"]


def _learn_shape(pool: NodePool, nodes: list[Node], pods: Census) -> dict[str, object]:
    """From a node of the current template, and remembered, so that an empty pool knows what it would make."""
    digest, differences = pool.template.digest, pool.template.comparer()
    for node in nodes:
        if node.is_ready and "allocatable" in node.internal_status and not differences(node):
            room, taken = quantities.parse(node.internal_status["allocatable"]), pods.overhead.get(node.name, {})
            left = {name: amount - taken.get(name, 0) for name, amount in room.items()}
            labels = {key: node.node_labels[key] for key in ("kubernetes.io/arch",) if key in node.node_labels}
            return {"digest": digest, "room": quantities.as_text(left), "labels": labels}
    return pool.node_shape if pool.node_shape.get("digest") == digest else {}


def _shape(pool: NodePool) -> fit.Shape:
    known = pool.node_shape
    labels = (
        COMMON_LABELS | known.get("labels", {"kubernetes.io/arch": "amd64"}) | pool.template.labels | pool.node_labels
    )
    return fit.Shape(labels, pool.node_taints, quantities.parse(known["room"]) if known else None)


def _pods(count: int) -> str:
    return "1 pod waits" if count == 1 else f"{count} pods wait"
