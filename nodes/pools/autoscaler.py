"""Grows a pool for pending pods that would fit its nodes, and removes nodes that stay empty."""

import time
from datetime import datetime, timedelta

from django.utils import timezone

from clusters.kube import quantities
from clusters.kube.client import call_api
from console.core.models import Event
from console.core.outcomes import Retry
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.values.conditions import Condition
from console.core.values.problems import Invalid
from nodes.engine.components.node import ROLE
from nodes.models import Node, NodePool

from . import actions, batches, repair
from .binpacking import NodeShape, fits, nodes_needed
from .pod_summary import PodSummary, summarize_pods

CONDITION = "Autoscaling"
POLL_SECONDS = 5
# Listing the pods of a large cluster is slow. It may take at most this share of the time.
MAX_POLL_SHARE = 0.05
# For this long after a node becomes ready, the scheduler is still filling it.
STABILIZATION_PERIOD = timedelta(seconds=15)
COMMON_LABELS = {"kubernetes.io/os": "linux", f"{ROLE}/worker": "true"}


def reconcile(pool: NodePool, run: Run) -> float:
    connection, started = pool.cluster.connection, time.monotonic()
    if not (connection and pool.cluster.condition("Ready").status):
        run.write(Condition(CONDITION, None, "ClusterNotReady", "Waiting for the cluster to be ready."), empty_since={})
        return POLL_SECONDS
    try:
        pods = call_api(run, connection, summarize_pods)
    except Retry as retry:
        run.write(Condition(CONDITION, False, retry.reason, retry.message), empty_since={})
        return POLL_SECONDS
    with writes.editing(None, pool) as current:
        if current.is_autoscaled and not (current.deleted_at or current.cluster.deleted_at):
            run.write(_scale(current, pods, run))
    return max(POLL_SECONDS, (time.monotonic() - started) / MAX_POLL_SHARE)


def _scale(pool: NodePool, pods: PodSummary, run: Run) -> Condition:
    now = timezone.now()
    nodes = [node for node in pool.read_nodes() if not node.deleted_at]
    pool.node_shape = _learn_shape(pool, nodes, pods)
    shape = _shape(pool)
    preferred = [_shape(other) for other in _pools_ahead_of(pool)]
    pending = [pod for pod in pods.pending if fits(pod, shape) and not any(fits(pod, other) for other in preferred)]
    # A cordoned node takes no pods, and is left for whoever cordoned it.
    usable = {node.name for node in nodes if node.state == "Ready"}
    empty = usable - pods.occupied(usable)
    # Empty nodes count as free capacity, so a pod that turns out not to fit costs one machine at most.
    upcoming = {node.name for node in nodes if _is_upcoming(node, now)}
    shortfall = nodes_needed(pending, shape) - len(empty | upcoming) - max(0, pool.quantity - len(nodes))
    idle = [] if pending else [str(node.uid) for node in nodes if node.name in empty]
    empty_since = repair.track_since(pool.empty_since, idle, now)
    run.write(node_shape=pool.node_shape, empty_since=empty_since)
    if shortfall > 0:
        return _scale_up(pool, shortfall, len(pending))
    if not pool.is_rolling:
        _scale_down(pool, nodes, empty_since, now)
    if pending:
        return Condition(CONDITION, True, "Growing", f"{_pending_pods(len(pending))} for the new nodes.")
    return Condition(CONDITION, True, "Steady", "No pending pod would fit the pool's nodes.")


def _scale_down(pool: NodePool, nodes: list[Node], empty_since: dict[str, str], now: datetime) -> None:
    """Remove the nodes that have been empty for long enough, newest first."""
    seconds_left = repair.seconds_left(empty_since, pool.scale_down_after, now)
    expired = [node for node in nodes if seconds_left.get(str(node.uid), 1) <= 0]
    expired.sort(key=lambda node: node.created_at)
    spare = min(min(pool.quantity, len(nodes)) - (pool.min_quantity or 0), batches.SIZE)
    if names := [node.name for node in expired[::-1][: max(0, spare)]]:
        actions.shrink(None, pool, names)
        Event.record(pool, "ScaledDown", f"Removed {', '.join(names)}, empty for {pool.scale_down_after} s")


def _scale_up(pool: NodePool, shortfall: int, pending: int) -> Condition:
    assert pool.max_quantity is not None
    if pool.quantity >= pool.max_quantity:
        message = f"{_pending_pods(pending)}, and the pool has its maximum of {pool.quantity}."
        return Condition(CONDITION, False, "AtMaximum", message)
    pool.quantity = min(pool.quantity + shortfall, pool.max_quantity)
    try:
        writes.save(None, pool)
    except Invalid as invalid:
        return Condition(CONDITION, False, "Refused", str(invalid))
    Event.record(pool, "ScaledUp", f"Grew to {pool.quantity}, since {_pending_pods(pending)} for its nodes")
    return Condition(CONDITION, True, "Growing", f"{_pending_pods(pending)} for the new nodes.")


def _is_upcoming(node: Node, now: datetime) -> bool:
    if not node.has_been_ready:
        return True
    return node.is_ready and now - datetime.fromisoformat(node.condition("Ready").since) < STABILIZATION_PERIOD


def _pools_ahead_of(pool: NodePool) -> list[NodePool]:
    """Return the pools that grow before this one: the first by name grows, until it is full or degraded."""
    earlier = pool.cluster.nodepools.for_display().filter(name__lt=pool.name, max_quantity__gt=0, deleted_at=None)
    return [other for other in earlier if other.condition(CONDITION).status is not False and other.state != "Degraded"]


def _learn_shape(pool: NodePool, nodes: list[Node], pods: PodSummary) -> dict[str, object]:
    """Read the shape from an up-to-date node. It is stored, so that an empty pool knows what it would add."""
    digest, differences = pool.template.digest, pool.template.diff_function()
    for node in nodes:
        if node.is_ready and "allocatable" in node.internal_status and not differences(node):
            allocatable, overhead = (
                quantities.parse(node.internal_status["allocatable"]),
                pods.overhead.get(node.name, {}),
            )
            left = {name: amount - overhead.get(name, 0) for name, amount in allocatable.items()}
            labels = {key: node.node_labels[key] for key in ("kubernetes.io/arch",) if key in node.node_labels}
            return {"digest": digest, "room": quantities.as_text(left), "labels": labels}
    return pool.node_shape if pool.node_shape.get("digest") == digest else {}


def _shape(pool: NodePool) -> NodeShape:
    known = pool.node_shape
    labels = COMMON_LABELS | known.get("labels", {"kubernetes.io/arch": "amd64"})
    labels |= pool.template.labels | pool.node_labels
    return NodeShape(labels, pool.node_taints, quantities.parse(known["room"]) if known else None)


def _pending_pods(count: int) -> str:
    return "1 pod waits" if count == 1 else f"{count} pods wait"
