"""Starts a patch run each time that a cluster's maintenance window opens, if the cluster asks for that."""

from django.utils import timezone

from clusters.models import Cluster
from console.core.resource import deletion, status, writes
from nodes.models import Operation
from nodes.values.operations import PATCH

#: How many finished scheduled runs are kept.
RETENTION = 20


def reconcile_schedule(cluster: Cluster) -> None:
    window, now = cluster.rke.maintenance_window, timezone.now()
    opened_at = window.opened_at(now) if window and window.patch else None
    if not opened_at:
        return
    with writes.editing(None, cluster) as current:
        is_pending = Operation.unfinished(current).filter(action=PATCH).exists()
        if is_pending or current.deleted_at or (current.patch_scheduled_at and current.patch_scheduled_at >= opened_at):
            return
        writes.save(None, Operation(cluster=current, action=PATCH, scheduled=True, approved_at=now))
        # Kept on the cluster, so that a run which someone cancels does not come back in the same window.
        status.write(current, patch_scheduled_at=now)
        for old in current.operations.filter(scheduled=True, finished_at__isnull=False)[RETENTION:]:
            deletion.mark(old)
