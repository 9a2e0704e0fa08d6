"""Creates scheduled snapshots, deletes expired ones, and sets the cluster's BackedUp condition."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.utils import timezone

from clusters.models import Cluster
from clusters.values.rke import BackupConfig
from console.core.reconcile.run import Run
from console.core.resource import deletion, writes
from console.core.values.conditions import Condition, format_time
from nodes.models import Snapshot

from .copies import COPIED

BACKED_UP = "BackedUp"
#: The delay before the first snapshot and after a failed one, and how late one may be before it is overdue.
GRACE = timedelta(minutes=10)


def reconcile_schedule(cluster: Cluster, run: Run) -> None:
    config, now = cluster.rke.backups, timezone.now()
    built_at = datetime.fromisoformat(cluster.condition("Provisioned").since)
    with writes.editing(None, cluster) as current:
        snapshots = list(cluster.snapshots.filter(deleted_at=None).order_by("-created_at"))
        if not (current.deleted_at or current.restore):
            for snapshot in expired(snapshots, config):
                deletion.mark(snapshot)
            if is_due(snapshots, config, built_at, now):
                writes.save(None, Snapshot.automatic(current, "scheduled", scheduled=True))
        run.write(condition(snapshots, config, built_at, now), on=cluster)


def is_due(snapshots: Sequence[Snapshot], config: BackupConfig, built_at: datetime, now: datetime) -> bool:
    """Here and in the functions below, `snapshots` must be sorted newest first."""
    last = next((snapshot for snapshot in snapshots if snapshot.scheduled), None)
    if not config.enabled or (last and not (last.halted or _is_saved(last))):
        return False
    interval = timedelta(hours=config.interval_hours) if last and _is_saved(last) else GRACE
    return now >= (last.created_at if last else built_at) + interval


def expired(snapshots: Sequence[Snapshot], config: BackupConfig) -> list[Snapshot]:
    """Unverified snapshots are counted separately: they must not push out good ones, and may become readable again."""
    scheduled = [snapshot for snapshot in snapshots if snapshot.scheduled]
    verified = [snapshot for snapshot in scheduled if _is_verified(snapshot)]
    unverified = [snapshot for snapshot in scheduled if _is_saved(snapshot) and not _is_verified(snapshot)]
    failed = [snapshot for snapshot in scheduled[1:] if snapshot.halted and not _is_saved(snapshot)]
    return [*verified[config.retention :], *unverified[config.retention :], *failed]


def condition(snapshots: Sequence[Snapshot], config: BackupConfig, built_at: datetime, now: datetime) -> Condition:
    finished = (snapshot for snapshot in snapshots if _is_verified(snapshot) or snapshot.outcome.status is False)
    latest = next(finished, None)
    if latest and not _is_verified(latest):
        return Condition(BACKED_UP, False, "BackupFailed", f"The snapshot {latest} failed. {latest.status_message}")
    last = (
        f"The last verified snapshot is from {format_time(latest.taken_at)}." if latest else "There is no snapshot yet."
    )
    if not config.enabled:
        return Condition(BACKED_UP, None, "Disabled", f"Scheduled snapshots are off. {last}")
    due = latest.taken_at + timedelta(hours=config.interval_hours) if latest and latest.taken_at else built_at + GRACE
    if now > due + GRACE:
        return Condition(BACKED_UP, False, "Overdue", f"A snapshot was due at {format_time(due)}. {last}")
    if latest and (copied := latest.condition(COPIED)).status is False:
        return Condition(BACKED_UP, False, "NotOnHosts", f"Only the console can restore {latest}. {copied.message}")
    return Condition(BACKED_UP, True, BACKED_UP, last) if latest else Condition(BACKED_UP, None, "Pending", last)


def _is_verified(snapshot: Snapshot) -> bool:
    return bool(snapshot.condition("Verified").status)


def _is_saved(snapshot: Snapshot) -> bool:
    return bool(snapshot.condition("Saved").status)
