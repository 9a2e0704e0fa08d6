"""The watch process. Its replicas share the clusters, and the oldest leads: it also sweeps, and does the chores."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NoReturn

from django import db
from prometheus_client import Gauge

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

TICK_SECONDS = 0.5
#: A newcomer leaves the others this long to let go, so that none of them writes after it.
HANDOVER_SECONDS = 1.5
#: For looking up names, which can hang. The database has threads of its own.
LOOKUP_THREADS = 64
OWN_CHORES = [
    PeriodicTask("Sending what is due", partial(in_database, sweep), pause_seconds=TICK_SECONDS),
    PeriodicTask(
        "Freeing lost replicas' locks", partial(in_database, presence.end_abandoned_transactions), pause_seconds=3
    ),
    PeriodicTask("Looking for duplicate clusters", partial(in_database, identity.settle_all), pause_seconds=5),
    PeriodicTask(
        "Clearing outdated notes of staleness", partial(in_database, staleness.clear_unwanted), pause_seconds=60
    ),
]


class Watcher:
    def __init__(self, name: str) -> None:
        self.name, self.fleet = name, Fleet(name)
        self.chores: list[asyncio.Task[NoReturn]] = []
        #: Its row. It gets a new one each time that it has lost its session, and what it knew is then out of date.
        self.place: int | None = None
        self.placed_at = 0.0

    async def tick(self) -> None:
        places = await in_database(lambda: dict(ControlPlane.objects.watchers().values_list("name", "id")))
        if (place := places.get(self.name)) != self.place:
            self.let_go()
            self.place, self.placed_at = place, time.monotonic()
        if not place:
            return
        if next(iter(places)) != self.name:
            self._stop_chores()
        elif not self.chores:
            self.chores = [asyncio.create_task(chore.repeat()) for chore in (*OWN_CHORES, *periodic.registered)]
        if len(places) == 1 or time.monotonic() - self.placed_at > HANDOVER_SECONDS:
            await self.fleet.catch_up(list(places))
        await asyncio.to_thread(health.beat, "watcher")

    def let_go(self) -> None:
        self.fleet.let_go()
        self._stop_chores()

    def _stop_chores(self) -> None:
        while self.chores:
            self.chores.pop().cancel()


async def serve(name: str) -> NoReturn:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(LOOKUP_THREADS))
    watcher = Watcher(name)
    followed = Gauge("moorage_followed_clusters", "Clusters that this watcher follows")
    followed.set_function(lambda: watcher.fleet.pace.clusters)
    while True:
        try:
            await watcher.tick()
        except db.Error as error:
            logger.warning("Lost the database, and will try again: %s", error)
            watcher.let_go()
        await asyncio.sleep(TICK_SECONDS if watcher.place else 0.1)
