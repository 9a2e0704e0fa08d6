"""The hooks that run after a cluster is restored from a snapshot, which brings back whatever was removed since."""

from collections.abc import Callable

from console.core.reconcile.run import Run

from .models import Cluster

#: An app appends its hooks at startup. The engine calls them in order at the end of a restore, when the API server is
#: up. A hook must be safe to repeat, and raises `Retry` to be called again.
hooks: list[Callable[[Cluster, Run], None]] = []
