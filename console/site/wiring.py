"""Registers the reconcilers, signal receivers and periodic tasks that span the apps."""

from functools import partial

from clusters.endpoints import mirror
from clusters.models import Cluster
from clusters.watch.cluster_watcher import in_database
from console.core.ops import retention
from console.core.reconcile import loop, periodic
from console.core.reconcile.periodic import PeriodicTask
from console.core.resource import deletion, durable, queue
from console.embedded.backup import scheduled
from nodes.status import timeline

from . import cluster_deletion
from .alerts import sync
from .alerts.notifications import outbox
from .alerts.notifications.models import NotificationChannel
from .usage import history, sampler
from .workloads import endpoints


def delete_expired_history() -> None:
    sync.delete_expired()
    history.delete_expired()
    timeline.delete_expired()
    retention.delete_expired()


def connect() -> None:
    deletion.register(Cluster, cluster_deletion.STEPS)
    loop.register(NotificationChannel, outbox.reconcile)
    sync.changed.connect(outbox.wake_channels)
    mirror.changed.connect(endpoints.refresh_namespace_pages)
    parts = queue.resync_parts()
    periodic.registered += [
        PeriodicTask("Replaying durable calls", partial(in_database, durable.replay), pause_seconds=5),
        PeriodicTask(
            "Resyncing",
            lambda: in_database(partial(queue.resync, next(parts))),
            pause_seconds=queue.RESYNC_SECONDS / queue.RESYNC_PARTS,
        ),
        PeriodicTask(
            "Running attention checks",
            partial(in_database, sync.update),
            pause_seconds=2,
            max_pause_seconds=10,
        ),
        PeriodicTask("Sampling cluster usage", sampler.sample_due_clusters, pause_seconds=20),
        PeriodicTask("Backing up the console", scheduled.take_if_due, pause_seconds=10),
        PeriodicTask("Deleting expired history", partial(in_database, delete_expired_history), pause_seconds=600),
    ]
