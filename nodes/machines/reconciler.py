"""A node's reconciler: first its machine, and then what is asked of it in Kubernetes."""

from console.core.outcomes import Failed, Outcome, Wait
from console.core.reconcile.loop import Reconciler
from console.core.reconcile.run import Run
from nodes.drain import passes
from nodes.engine.loadbalancer import holder
from nodes.models import Node
from nodes.scheduling import commands, metadata

from . import lifecycle


def reconcile(node: Node, run: Run) -> float | None:
    """Each step is made whatever became of the others: a cloud that is away must not hold up a cordon."""
    steps: list[Reconciler] = [lifecycle.reconcile, commands.obey, metadata.mend, passes.carry_on, holder.observe]
    delays, troubles = [], []
    for step in steps:
        try:
            delays.append(step(node, run))
        except Outcome as trouble:
            troubles.append(trouble)
    if not troubles:
        return min((delay for delay in delays if delay is not None), default=None)
    first = troubles[0]
    if node.has_running_drain and not isinstance(first, Failed):  # its timeout cannot wait for a back-off
        raise Wait(first.reason, first.message, passes.pause(node))
    raise first
