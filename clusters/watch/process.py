"""The watch process. Its replicas share the clusters. The oldest is the leader, and also runs the periodic tasks."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NoReturn

from django import db
from prometheus_client import REGISTRY, Gauge

from console.core.models import ControlPlane
from console.core.ops import health
from console.core.ops.replicas import presence
from console.core.reconcile import periodic
from console.core.reconcile.periodic import PeriodicTask
from console.core.resource.queue import sweep

from . import identity, staleness
from .cluster_watcher import in_database
from .fleet import Fleet

logger = logging.getLogger("moorage.watch")
WATCHED_CLUSTERS = Gauge("moorage_followed_clusters", "Clusters that a watcher replica watches", registry=None)

TICK_SECONDS = 0.5
#: A new replica gives the others this long to stop watching its clusters, so that none of them writes after it.
HANDOVER_SECONDS = 1.5
#: For DNS lookups, which can hang. The database has threads of its own.
LOOKUP_THREADS = 64
BUILT_IN_TASKS = [
    PeriodicTask("Sending due rows to the workers", partial(in_database, sweep), pause_seconds=TICK_SECONDS),
    PeriodicTask(
        "Freeing lost replicas' locks", partial(in_database, presence.end_abandoned_transactions), pause_seconds=3
    ),
    PeriodicTask("Looking for duplicate clusters", partial(in_database, identity.mark_all_duplicates), pause_seconds=5),
    PeriodicTask(
        "Clearing stale conditions of unused mirrors", partial(in_database, staleness.clear_unwanted), pause_seconds=60
    ),
]


class Watcher:
    def __init__(self, name: str) -> None:
        self.name = name
        self.fleet = Fleet(name)
        self.periodic_tasks: list[asyncio.Task[NoReturn]] = []
        #: The id of this replica's row. It changes when the database session was lost, and the watchers then restart.
        self.replica_id: int | None = None
        self.joined_at = 0.0

    async def tick(self) -> None:
        replicas = await in_database(lambda: dict(ControlPlane.objects.watchers().values_list("name", "id")))
        replica_id = replicas.get(self.name)
        if replica_id != self.replica_id:
            self.stop()
            self.replica_id = replica_id
            self.joined_at = time.monotonic()
        if not replica_id:
            return
        leader = next(iter(replicas))
        if leader != self.name:
            self._stop_periodic_tasks()
        elif not self.periodic_tasks:
            self.periodic_tasks = [
                asyncio.create_task(task.repeat()) for task in (*BUILT_IN_TASKS, *periodic.registered)
            ]
        is_handed_over = len(replicas) == 1 or time.monotonic() - self.joined_at > HANDOVER_SECONDS
        if is_handed_over and self.fleet.is_due(list(replicas)):
            await self.fleet.sync(list(replicas))
        await asyncio.to_thread(health.record_heartbeat, "watcher")

    def stop(self) -> None:
        self.fleet.stop()
        self._stop_periodic_tasks()

    def _stop_periodic_tasks(self) -> None:
        while self.periodic_tasks:
            self.periodic_tasks.pop().cancel()


async def serve(name: str) -> NoReturn:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(LOOKUP_THREADS))
    watcher = Watcher(name)
    WATCHED_CLUSTERS.set_function(lambda: watcher.fleet.state.clusters)
    REGISTRY.register(WATCHED_CLUSTERS)
    while True:
        try:
            await watcher.tick()
        except db.Error as error:
            logger.warning("Lost the database, and will try again: %s", error)
            watcher.stop()
        await asyncio.sleep(TICK_SECONDS if watcher.replica_id else 0.1)
