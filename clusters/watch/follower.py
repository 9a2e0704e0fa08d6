"""Lists and watches one cluster for as long as it is registered."""

import asyncio
import itertools
import logging
import ssl
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NoReturn

from channels.db import database_sync_to_async

from console.core.live import publish
from console.core.reconcile.outcomes import jittered

from ..client import ERRORS, Api, explain, status_code
from ..connection import Connection
from . import health, mirrors

logger = logging.getLogger("moorage.watch")

PROBE_SECONDS = 10
#: In a large fleet each cluster is probed less often. One that goes away still breaks its watches at once.
MOST_PROBES_A_SECOND = 10
#: And only one in so many of its probes reads its version and its components too.
WHOLE_PROBE_EVERY = 4
# A new cluster's components come up one by one, so at first it is probed more often.
EAGER_PROBE_SECONDS, EAGER_FOR_SECONDS = 2, 60
LONGEST_PAUSE_SECONDS = 15
#: With more silent clusters than this, the pauses between their tries are stretched in proportion, up to a limit.
MANY_SILENT, MOST_STRETCHED = 50, 4
#: The same loss is stored again after this many tries, in case something else has written over it.
RECORDED_EVERY = 8
#: While a cluster does not answer, its optional mirrors try only this often, or as soon as it does.
OPTIONAL_PAUSE_SECONDS = 120
PAGE_SIZE = 500

#: Mirrors, each with the signal that it has something to write.
Readers = dict[mirrors.Mirror, asyncio.Event]


_database_threads = ThreadPoolExecutor(8, "database")


async def in_database(work: Callable[[], Any]) -> Any:
    return await database_sync_to_async(work, thread_sensitive=False, executor=_database_threads)()


@dataclass
class Pace:
    clusters: int = 0
    #: Clusters whose last probe failed, each with the signal that it answers again.
    silent: dict[uuid.UUID, asyncio.Event] = field(default_factory=dict)

    @property
    def extra_seconds(self) -> float:
        return jittered(max(self.clusters / MOST_PROBES_A_SECOND - PROBE_SECONDS, 0))

    @property
    def stretch(self) -> float:
        return min(max(len(self.silent) / MANY_SILENT, 1), MOST_STRETCHED)

    def forget_silence(self, cluster_uid: uuid.UUID) -> None:
        if answers := self.silent.pop(cluster_uid, None):
            answers.set()


class Follower:
    def __init__(self, cluster_uid: uuid.UUID, connection: Connection, pace: Pace | None = None) -> None:
        self.cluster_uid, self.connection, self.pace = cluster_uid, connection, pace or Pace()
        self.failures = 0
        #: The cause that is stored, so that a cluster which stays away costs few queries.
        self.recorded_loss: tuple[str, str] | None = None

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """Kept between tries, because making it costs more than a try that fails."""
        return self.connection.tls_context()

    async def follow(self) -> NoReturn:
        while True:
            try:
                await self._follow_until_broken()
            except Exception as caught:
                error = _first(caught)
                if status_code(error) != 410:  # 410 only says that the watch is too old to resume
                    self.failures += 1
                    if self.failures % RECORDED_EVERY == 0:
                        self.recorded_loss = None
                    await self._report(error)
            await self._pause()

    async def _pause(self) -> None:
        pause = min(0.25 * 2 ** min(self.failures, 8), LONGEST_PAUSE_SECONDS)
        await asyncio.sleep(jittered(pause * self.pace.stretch))

    async def _report(self, error: BaseException) -> None:
        if not isinstance(error, ERRORS):
            logger.error("Following cluster %s failed", self.cluster_uid, exc_info=error)
        # One broken connection may only mean that another API server is next.
        elif self.failures > 1 and (cause := explain(error, self.connection)) != self.recorded_loss:
            try:
                self.recorded_loss = cause if await self._record_loss(cause) else None
            except Exception:
                logger.exception("Could not record that cluster %s is unreachable", self.cluster_uid)

    async def _record_loss(self, cause: tuple[str, str]) -> bool:
        is_shown = await in_database(partial(health.record_loss, self.cluster_uid, *cause))
        for mirror in mirrors.registered:
            await in_database(mirror(self.cluster_uid).lost())
        return bool(is_shown)

    async def _follow_until_broken(self) -> None:
        async with Api(self.connection, tls=self._tls) as api, asyncio.TaskGroup() as tasks:
            try:
                found = await health.probe(api)
            except ERRORS:
                self.pace.silent.setdefault(self.cluster_uid, asyncio.Event())
                raise
            self.pace.forget_silence(self.cluster_uid)
            self.recorded_loss = None
            await _start(api, [mirror(self.cluster_uid) for mirror in mirrors.registered], tasks)
            await self._keep_probing(api, found)

    async def _keep_probing(self, api: Api, found: health.Health) -> NoReturn:
        recorded, started, turns = None, time.monotonic(), itertools.count(1)
        while True:
            if found != recorded:
                await in_database(partial(health.record, self.cluster_uid, found))
                recorded = found
            is_eager = not found.is_perfect and time.monotonic() - started < EAGER_FOR_SECONDS
            await asyncio.sleep(EAGER_PROBE_SECONDS if is_eager else PROBE_SECONDS)
            self.failures = 0  # only now, so that a watch which is always refused still backs off and shows
            await asyncio.sleep(extra := self.pace.extra_seconds if found.ready.status else 0)
            if not (extra and next(turns) % WHOLE_PROBE_EVERY) or await api.failing_checks():
                found = await health.probe(api)


class OptionalFollower(Follower):
    """Keeps one mirror, and says nothing of the cluster's health."""

    def __init__(
        self,
        cluster_uid: uuid.UUID,
        connection: Connection,
        mirror: type[mirrors.OptionalMirror],
        pace: Pace | None = None,
    ) -> None:
        super().__init__(cluster_uid, connection, pace)
        self.mirror = mirror

    async def _pause(self) -> None:
        if self.recorded_loss and (answers := self.pace.silent.get(self.cluster_uid)):
            with suppress(TimeoutError):
                await asyncio.wait_for(answers.wait(), jittered(OPTIONAL_PAUSE_SECONDS))
        else:
            await super()._pause()

    async def _record_loss(self, cause: tuple[str, str]) -> bool:
        await in_database(self.mirror(self.cluster_uid).lost())
        return True

    async def _follow_until_broken(self) -> None:
        async with Api(self.connection, tls=self._tls) as api, asyncio.TaskGroup() as tasks:
            await _start(api, [self.mirror(self.cluster_uid)], tasks)
            self.recorded_loss = None
            await asyncio.sleep(PROBE_SECONDS)
            self.failures = 0


async def _start(api: Api, kept: list[mirrors.Mirror], tasks: asyncio.TaskGroup) -> None:
    """Mirrors that name the same Source share its list and its watch."""
    changes = {mirror: asyncio.Event() for mirror in kept}
    readers: dict[mirrors.Source, Readers] = defaultdict(dict)
    for mirror in kept:
        for source in mirror.sources:
            readers[source][mirror] = changes[mirror]
    versions = {source: await _list(api, source, readers[source]) for source in readers}
    for mirror in kept:
        await in_database(mirror.flush())
        tasks.create_task(_write_changes(mirror, changes[mirror]))
    for source, version in versions.items():
        tasks.create_task(_watch(api, source, version, readers[source]))


async def _list(api: Api, source: mirrors.Source, readers: Readers) -> str:
    listing = api.list(source.resource, chunk_size=PAGE_SIZE, **source.options)
    async for obj in listing:
        for mirror in readers:
            mirror.observe(obj, deleted=False)
    return listing.resourceVersion


async def _watch(api: Api, source: mirrors.Source, since: str, readers: Readers) -> None:
    async for event, obj in api.watch(source.resource, resource_version=since, **source.options):
        for mirror, changed in readers.items():
            if mirror.observe(obj, deleted=event == "DELETED"):
                changed.set()


async def _write_changes(mirror: mirrors.Mirror, changed: asyncio.Event) -> NoReturn:
    while True:
        await changed.wait()
        changed.clear()
        await asyncio.gather(in_database(publish.together()(mirror.flush())), asyncio.sleep(mirror.seconds_apart))


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
