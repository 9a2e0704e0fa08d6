"""Asks for snapshots when they are due, removes old ones, and says whether the cluster is backed up."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.utils import timezone

from clusters.models import Cluster
from clusters.values.rke import BackupConfig
from console.core.reconcile.run import Run
from console.core.resource import deletion, writes
from console.core.values.conditions import Condition, in_words
from nodes.models import Snapshot

from .copies import COPIED

BACKED_UP = "BackedUp"
#: Before the first snapshot, between a failed one and the next, and before a late one counts as overdue.
PAUSE = timedelta(minutes=10)


def keep(cluster: Cluster, run: Run) -> None:
    config, now = cluster.rke.backups, timezone.now()
    built_at = datetime.fromisoformat(cluster.condition("Provisioned").since)
    with writes.editing(None, cluster) as current:
        snapshots = list(cluster.snapshots.filter(deleted_at=None).order_by("-created_at"))
        if not (current.deleted_at or current.restore):
            for snapshot in expired(snapshots, config):
                deletion.mark(snapshot)
            if is_due(snapshots, config, built_at, now):
                writes.save(None, Snapshot.by_moorage(current, "scheduled", scheduled=True))
        run.write(condition(snapshots, config, built_at, now), on=cluster)


def is_due(snapshots: Sequence[Snapshot], config: BackupConfig, built_at: datetime, now: datetime) -> bool:
    """`snapshots` are newest first, here and below."""
    last = next((each for each in snapshots if each.scheduled), None)
    if not config.enabled or (last and not (last.halted or _is_saved(last))):
        return False
    pause = timedelta(hours=config.interval_hours) if last and _is_saved(last) else PAUSE
    return now >= (last.created_at if last else built_at) + pause


def expired(snapshots: Sequence[Snapshot], config: BackupConfig) -> list[Snapshot]:
    """Unproven ones are counted apart: they never push out a good one, and may only have lost their storage for now."""
    scheduled = [each for each in snapshots if each.scheduled]
    proven = [each for each in scheduled if _is_proven(each)]
    unproven = [each for each in scheduled if _is_saved(each) and not _is_proven(each)]
    empty = [each for each in scheduled[1:] if each.halted and not _is_saved(each)]
    return [*proven[config.retention :], *unproven[config.retention :], *empty]


def condition(snapshots: Sequence[Snapshot], config: BackupConfig, built_at: datetime, now: datetime) -> Condition:
    latest = next((each for each in snapshots if _is_proven(each) or each.outcome.status is False), None)
    if latest and not _is_proven(latest):
        return Condition(BACKED_UP, False, "BackupFailed", f"The snapshot {latest} failed. {latest.note}")
    last = f"The last proven snapshot is from {in_words(latest.taken_at)}." if latest else "There is no snapshot yet."
    if not config.enabled:
        return Condition(BACKED_UP, None, "Disabled", f"Scheduled snapshots are off. {last}")
    due = latest.taken_at + timedelta(hours=config.interval_hours) if latest and latest.taken_at else built_at + PAUSE
    if now > due + PAUSE:
        return Condition(BACKED_UP, False, "Overdue", f"A snapshot was due at {in_words(due)}. {last}")
    if latest and (copied := latest.condition(COPIED)).status is False:
        return Condition(BACKED_UP, False, "NotOnHosts", f"Only the console can restore {latest}. {copied.message}")
    return Condition(BACKED_UP, True, BACKED_UP, last) if latest else Condition(BACKED_UP, None, "Pending", last)


def _is_proven(snapshot: Snapshot) -> bool:
    return bool(snapshot.condition("Verified").status)


def _is_saved(snapshot: Snapshot) -> bool:
    return bool(snapshot.condition("Saved").status)
