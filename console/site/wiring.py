"""What the watcher and the worker do for the overview, notifications and workloads."""

from functools import partial

from clusters.endpoints import mirror
from clusters.watch import chores
from clusters.watch.chores import Chore
from clusters.watch.follower import in_database
from console.core import durable, retention
from console.core.reconcile import loop, queue
from nodes import timeline

from .attention import ledger
from .charts import history, sampler
from .notifications import outbox
from .notifications.models import NotificationChannel
from .workloads import endpoints


def _forget_the_old() -> None:
    for kept in (ledger, history, timeline, retention):
        kept.forget_the_old()


def connect() -> None:
    loop.register(NotificationChannel, outbox.reconcile)
    ledger.changed.connect(outbox.wake_channels)
    mirror.changed.connect(endpoints.tell_namespaces)
    parts = queue.resync_parts()
    chores.registered += [
        Chore("Making calls that were left over", partial(in_database, durable.replay), pause_seconds=5),
        Chore(
            "Resyncing",
            lambda: in_database(partial(queue.resync, next(parts))),
            pause_seconds=queue.RESYNC_SECONDS / queue.RESYNC_PARTS,
        ),
        Chore(
            "Looking for what needs attention",
            partial(in_database, ledger.update),
            pause_seconds=2,
            longest_pause_seconds=10,
        ),
        Chore("Measuring clusters", sampler.take_due, pause_seconds=20),
        Chore("Forgetting old history", partial(in_database, _forget_the_old), pause_seconds=600),
    ]
