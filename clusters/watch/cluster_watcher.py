"""Lists and watches one cluster for as long as it is registered."""

import asyncio
import itertools
import logging
import ssl
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NoReturn

from channels.db import database_sync_to_async
from django import db

from clusters.kube.client import ERRORS, Api, explain, status_code
from clusters.kube.connection import Connection
from clusters.models.clusters import STALE
from console.core.db import locks
from console.core.outcomes import jittered
from console.core.values.problems import Unavailable

from . import health, identity, mirrors, staleness
from .feed import Feed

logger = logging.getLogger("moorage.watch")

PROBE_SECONDS = 10
#: In a large fleet each cluster is probed less often. One that goes away still breaks its watches at once.
MAX_PROBES_A_SECOND = 10
#: And only one in so many of its probes reads its version and its components too.
WHOLE_PROBE_EVERY = 4
# A new cluster's components come up one by one, so at first it is probed more often.
EAGER_PROBE_SECONDS, EAGER_FOR_SECONDS = 2, 60
MAX_PAUSE_SECONDS = 15
#: With more silent clusters than this, the pauses between their tries are stretched in proportion, up to a limit.
MANY_SILENT, MAX_STRETCHED = 50, 4
#: The same loss is stored again after this many tries, in case something else has written over it.
RECORDED_EVERY = 8
#: While a cluster does not answer, its optional mirrors try only this often, or as soon as it does.
OPTIONAL_PAUSE_SECONDS = 120
PAGE_SIZE = 500
LOCK_RETRY_SECONDS = (0.1, 0.2, 0.5, 1, 2, *[5] * 60)
WRITE_RETRY_SECONDS = (0.1, 0.5, 2, 5)
#: After a mirror has failed, the cluster is listed afresh. The pause before that doubles up to this.
MAX_RELIST_SECONDS = 120

_database_threads = ThreadPoolExecutor(8, "database")


async def in_database(work: Callable[[], Any]) -> Any:
    """A lock that a long transaction holds is waited for here, and not on one of the few threads."""
    attempt = database_sync_to_async(work, thread_sensitive=False, executor=_database_threads)
    for pause in LOCK_RETRY_SECONDS:
        try:
            return await attempt()
        except (db.OperationalError, Unavailable) as error:
            if not locks.timed_out(error):
                raise
        await asyncio.sleep(jittered(pause))
    return await attempt()


@dataclass
class Pace:
    clusters: int = 0
    #: Clusters whose last probe failed, each with the signal that it answers again.
    silent: dict[uuid.UUID, asyncio.Event] = field(default_factory=dict)

    @property
    def extra_seconds(self) -> float:
        return jittered(max(self.clusters / MAX_PROBES_A_SECOND - PROBE_SECONDS, 0))

    @property
    def stretch(self) -> float:
        return min(max(len(self.silent) / MANY_SILENT, 1), MAX_STRETCHED)

    def forget_silence(self, cluster_uid: uuid.UUID) -> None:
        if answers := self.silent.pop(cluster_uid, None):
            answers.set()


class Relist(Exception):
    """Start again from a new list. It is no fault of the cluster's."""


class ClusterWatcher:
    def __init__(self, cluster_uid: uuid.UUID, connection: Connection, pace: Pace | None = None) -> None:
        self.cluster_uid, self.connection, self.pace = cluster_uid, connection, pace or Pace()
        self.failures = 0
        self.kinds: Sequence[type[mirrors.Mirror]] = mirrors.registered
        #: How often in a row each mirror has failed.
        self.mirror_failures: Counter[type[mirrors.Mirror]] = Counter()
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
                # 410 only says that the watch is too old to resume.
                if not isinstance(error, Relist) and status_code(error) != 410:
                    self.failures += 1
                    if self.failures % RECORDED_EVERY == 0:
                        self.recorded_loss = None
                    await self._report(error)
            await self._pause()

    async def _pause(self) -> None:
        pause = min(0.25 * 2 ** min(self.failures, 8), MAX_PAUSE_SECONDS)
        await asyncio.sleep(jittered(pause * self.pace.stretch))

    async def _report(self, error: BaseException) -> None:
        if not isinstance(error, ERRORS):
            logger.error("Following cluster %s failed", self.cluster_uid, exc_info=error)
            if self.failures > 1:
                for kind in self.kinds:
                    await self._show_failure(kind, error)
        # One broken connection may only mean that another API server is next.
        elif self.failures > 1 and (cause := explain(error, self.connection)) != self.recorded_loss:
            try:
                self.recorded_loss = cause if await self._record_loss(cause) else None
            except Exception:
                logger.exception("Could not record that cluster %s is unreachable", self.cluster_uid)

    async def _record_loss(self, cause: tuple[str, str]) -> bool:
        is_shown = await in_database(partial(health.record_loss, self.cluster_uid, *cause))
        for kind in self.kinds:
            await in_database(kind(self.cluster_uid).lost())
        return bool(is_shown)

    async def _show_failure(self, kind: type[mirrors.Mirror], error: BaseException) -> None:
        cause = f"Moorage itself failed with {type(error).__name__}, and the watcher's log has details."
        try:
            await in_database(partial(staleness.mark, self.cluster_uid, kind, cause))
            await in_database(kind(self.cluster_uid).lost())
        except Exception:
            logger.exception("Could not record that cluster %s is stale", self.cluster_uid)

    async def _start(self, api: Api, tasks: asyncio.TaskGroup) -> None:
        """Mirrors that name the same Source share its list and its watch."""
        feeds = [Feed(kind(self.cluster_uid)) for kind in self.kinds]
        readers: dict[mirrors.Source, list[Feed]] = defaultdict(list)
        for feed in feeds:
            for source in feed.mirror.sources:
                readers[source].append(feed)
        versions = {source: await _list(api, source, readers[source]) for source in readers}
        for feed in feeds:
            tasks.create_task(self._write_changes(feed, await self._write(feed)))
        for source, version in versions.items():
            tasks.create_task(_watch(api, source, version, readers[source]))

    async def _write(self, feed: Feed) -> bool:
        """Says whether it went well. The other mirrors and the probes go on either way."""
        kind = type(feed.mirror)
        try:
            await _persistently(feed.flush())
        except Exception as error:
            logger.exception("%s of cluster %s failed", kind.__name__, self.cluster_uid)
            self.mirror_failures[kind] += 1
            await self._show_failure(kind, error)
            return False
        del self.mirror_failures[kind]
        return True

    async def _write_changes(self, feed: Feed, is_sound: bool) -> NoReturn:
        while is_sound:
            await feed.changed.wait()
            is_sound, _ = await asyncio.gather(self._write(feed), asyncio.sleep(feed.mirror.seconds_apart))
        failures = min(self.mirror_failures[type(feed.mirror)], 10)
        await asyncio.sleep(jittered(min(2**failures, MAX_RELIST_SECONDS)))
        raise Relist

    async def _follow_until_broken(self) -> None:
        async with Api(self.connection, tls=self._tls) as api, asyncio.TaskGroup() as tasks:
            try:
                found = await health.probe(api)
            except ERRORS:
                self.pace.silent.setdefault(self.cluster_uid, asyncio.Event())
                raise
            self.pace.forget_silence(self.cluster_uid)
            self.recorded_loss = None
            if not await in_database(partial(identity.record, self.cluster_uid, await identity.read(api))):
                raise Relist  # until the fleet lets go of this duplicate
            await self._start(api, tasks)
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


class OptionalWatcher(ClusterWatcher):
    """Keeps one mirror, and says nothing of the cluster's health."""

    def __init__(
        self,
        cluster_uid: uuid.UUID,
        connection: Connection,
        mirror: type[mirrors.OptionalMirror],
        pace: Pace | None = None,
    ) -> None:
        super().__init__(cluster_uid, connection, pace)
        self.kinds = [mirror]

    async def _pause(self) -> None:
        if self.recorded_loss and (answers := self.pace.silent.get(self.cluster_uid)):
            with suppress(TimeoutError):
                await asyncio.wait_for(answers.wait(), jittered(OPTIONAL_PAUSE_SECONDS))
        else:
            await super()._pause()

    async def _record_loss(self, cause: tuple[str, str]) -> bool:
        [kind], (reason, message) = self.kinds, cause
        await in_database(kind(self.cluster_uid).lost())
        if self.cluster_uid not in self.pace.silent:  # otherwise the cluster's own phase says it all
            # A credential may well be limited on purpose, so that is shown and not raised.
            shown = reason if reason == "Forbidden" else STALE
            await in_database(partial(staleness.mark, self.cluster_uid, kind, message, shown))
        return True

    async def _follow_until_broken(self) -> None:
        async with Api(self.connection, tls=self._tls) as api, asyncio.TaskGroup() as tasks:
            await self._start(api, tasks)
            self.recorded_loss = None
            await asyncio.sleep(PROBE_SECONDS)
            self.failures = 0


async def _list(api: Api, source: mirrors.Source, feeds: list[Feed]) -> str:
    listing = api.list(source.resource, chunk_size=PAGE_SIZE, **source.options)
    async for obj in listing:
        for feed in feeds:
            feed.observe(source, obj, deleted=False)
    return listing.resourceVersion


async def _watch(api: Api, source: mirrors.Source, since: str, feeds: list[Feed]) -> None:
    async for event, obj in api.watch(source.resource, resource_version=since, **source.options):
        for feed in feeds:
            feed.observe(source, obj, deleted=event == "DELETED")


async def _persistently(write: mirrors.Write) -> None:
    """A deadlock or a lost connection passes."""
    for pause in WRITE_RETRY_SECONDS:
        with suppress(db.OperationalError):
            await in_database(write)
            return
        await asyncio.sleep(pause)
    await in_database(write)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
