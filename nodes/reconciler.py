"""A node's reconciler: first its machine, and then what is asked of it in Kubernetes."""

from console.core.reconcile.loop import Reconciler
from console.core.reconcile.outcomes import Retry, Wait
from console.core.reconcile.run import Run

from . import lifecycle
from .drain import passes
from .models import Node
from .scheduling import commands, upkeep


def reconcile(node: Node, run: Run) -> float | None:
    """Each step is made whatever became of the others: a cloud that is away must not hold up a cordon."""
    steps: list[Reconciler] = [lifecycle.reconcile, commands.obey, upkeep.mend, passes.carry_on]
    delays, troubles = [], []
    for step in steps:
        try:
            delays.append(step(node, run))
        except (Retry, Wait) as trouble:
            troubles.append(trouble)
    if troubles and node.has_running_drain:  # whose timeout cannot wait for a back-off
        raise Wait(troubles[0].reason, troubles[0].message, passes.pause(node))
    if troubles:
        raise troubles[0]
    return min((delay for delay in delays if delay is not None), default=None)
