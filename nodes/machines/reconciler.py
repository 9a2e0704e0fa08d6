"""Reconciles a node: its machine, its state in Kubernetes, and the health of its host."""

from console.core.outcomes import Failed, Outcome, Wait
from console.core.reconcile.loop import Reconciler
from console.core.reconcile.run import Run
from nodes.drain.reconciler import continue_drain, poll_interval
from nodes.engine.health.monitor import monitor as monitor_host
from nodes.engine.loadbalancer.monitor import observe as monitor_balancer
from nodes.models import Node
from nodes.scheduling.commands import apply_command
from nodes.scheduling.metadata import reconcile_metadata

from .lifecycle import reconcile_machine


def reconcile_node(node: Node, run: Run) -> float | None:
    """Run every step even if an earlier one fails: an unreachable cloud must not hold up a cordon."""
    steps: list[Reconciler] = [
        reconcile_machine,
        apply_command,
        reconcile_metadata,
        continue_drain,
        monitor_balancer,
        monitor_host,
    ]
    delays, outcomes = [], []
    for step in steps:
        try:
            delays.append(step(node, run))
        except Outcome as outcome:
            outcomes.append(outcome)
    if not outcomes:
        return min((delay for delay in delays if delay is not None), default=None)
    first = outcomes[0]
    if node.has_running_drain and not isinstance(first, Failed):  # a back-off could outlast the drain's timeout
        raise Wait(first.reason, first.message, poll_interval(node))
    raise first
