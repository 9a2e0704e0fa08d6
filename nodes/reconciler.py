"""A node's reconciler: first its machine, and then what is asked of it in Kubernetes."""

from console.core.reconcile.run import Run

from . import lifecycle
from .models import Node


def reconcile(node: Node, run: Run) -> float | None:
    return lifecycle.reconcile(node, run)
