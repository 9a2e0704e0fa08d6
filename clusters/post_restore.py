"""What must be put right once a cluster has been restored: its past holds what has been revoked since."""

from collections.abc import Callable

from console.core.reconcile.run import Run

from .models import Cluster

#: Each can run twice. Higher layers add their own.
steps: list[Callable[[Cluster, Run], None]] = []
