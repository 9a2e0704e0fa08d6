"""The watch process. One replica leads: it follows every cluster, sweeps and does the chores. Others stand by."""

import asyncio
import logging
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NoReturn

import psycopg
from django import db

from console.core import health
from console.core.reconcile.queue import sweep

from ..connection import Connection
from ..models import Cluster
from . import chores, mirrors
from .follower import Follower, OptionalFollower, in_database

logger = logging.getLogger("moorage.watch")

TICK_SECONDS = 0.5
LEADER_LOCK = 0x6C656164
THREADS = 8

#: A cluster, the digest of its connection, and the optional mirror that is meant, if one is.
Post = tuple[uuid.UUID, str, type[mirrors.OptionalMirror] | None]


class Fleet:
    def __init__(self) -> None:
        self.following: dict[Post, asyncio.Task[NoReturn]] = {}
        self.chores: list[asyncio.Task[NoReturn]] = []

    async def catch_up(self) -> None:
        self.chores = self.chores or [asyncio.create_task(chore.repeat()) for chore in chores.registered]
        wanted = await in_database(_registered)
        for key in self.following.keys() - wanted:
            self.following.pop(key).cancel()
        for uid, digest, mirror in wanted - self.following.keys():
            if connection := await in_database(partial(_connection, uid)):
                follower = OptionalFollower(uid, connection, mirror) if mirror else Follower(uid, connection)
                self.following[uid, digest, mirror] = asyncio.create_task(follower.follow())

    def let_go(self) -> None:
        while self.following:
            self.following.popitem()[1].cancel()
        while self.chores:
            self.chores.pop().cancel()


async def serve() -> NoReturn:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS))
    while True:
        fleet = Fleet()
        try:
            await _lead(fleet)
        except (psycopg.Error, db.Error) as error:
            logger.warning("Lost the database, and will try again: %s", error)
        finally:
            fleet.let_go()
        await asyncio.sleep(1)


async def _lead(fleet: Fleet) -> NoReturn:
    # The lock lives as long as this connection, so it needs one that the pool never hands to others.
    parameters: dict[str, Any] = {**db.connection.get_connection_params(), "autocommit": True, "cursor_factory": None}
    async with await psycopg.AsyncConnection.connect(**parameters) as session:
        is_leader = False
        while True:
            if is_leader:
                await session.execute("SELECT 1")
            else:
                answer = await session.execute("SELECT pg_try_advisory_lock(%s)", [LEADER_LOCK])
                is_leader = await answer.fetchone() == (True,)
            if is_leader:
                await fleet.catch_up()
                await in_database(sweep)
                await asyncio.to_thread(health.beat, "watcher")
            await asyncio.sleep(TICK_SECONDS)


def _registered() -> set[Post]:
    reachable = Cluster.objects.filter(deleted_at=None).exclude(connection_digest="")
    wanted = [(None, reachable), *((mirror, reachable.filter(mirror.wanted_by())) for mirror in mirrors.optional)]
    return {
        (uid, digest, mirror)
        for mirror, clusters in wanted
        for uid, digest in clusters.values_list("pk", "connection_digest")
    }


def _connection(uid: uuid.UUID) -> Connection | None:
    cluster = Cluster.objects.filter(pk=uid).first()
    return cluster.connection if cluster else None
