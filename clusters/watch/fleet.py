"""The clusters that this watcher follows."""

import asyncio
import uuid
from collections.abc import Collection, Sequence
from functools import partial
from typing import NoReturn

from django.db.models import BooleanField, ExpressionWrapper

from clusters.kube.connection import Connection
from clusters.models import Cluster
from console.core.ops.replicas.shares import owner_of

from . import mirrors
from .cluster_watcher import ClusterWatcher, OptionalWatcher, Pace, in_database

#: So that a start with many clusters does not make their first calls time out.
MAX_BEGUN_AT_ONCE = 50

#: A cluster, the digest of its connection, and the optional mirror that is meant, if one is.
Post = tuple[uuid.UUID, str, type[mirrors.OptionalMirror] | None]


class Fleet:
    def __init__(self, name: str) -> None:
        self.name, self.pace = name, Pace()
        self.following: dict[Post, asyncio.Task[NoReturn]] = {}

    async def catch_up(self, watchers: Sequence[str]) -> None:
        wanted = await in_database(partial(share_of, self.name, watchers))
        for post in self.following.keys() - wanted:
            self.following.pop(post).cancel()
            self.pace.forget_silence(post[0])
        # A cluster's health comes before its optional mirrors.
        begun = sorted(wanted - self.following.keys(), key=lambda post: bool(post[2]))[:MAX_BEGUN_AT_ONCE]
        connections = await in_database(partial(_connections, {uid for uid, _, _ in begun})) if begun else {}
        for uid, digest, mirror in begun:
            if connection := connections.get(uid):
                follower = (
                    OptionalWatcher(uid, connection, mirror, self.pace)
                    if mirror
                    else ClusterWatcher(uid, connection, self.pace)
                )
                self.following[uid, digest, mirror] = asyncio.create_task(follower.follow())
        self.pace.clusters = sum(not mirror for _, _, mirror in self.following)

    def let_go(self) -> None:
        self.pace = Pace()
        while self.following:
            self.following.popitem()[1].cancel()


def share_of(name: str, watchers: Sequence[str]) -> set[Post]:
    wishes = (ExpressionWrapper(mirror.wanted_by(), BooleanField()) for mirror in mirrors.optional)
    reachable = Cluster.objects.filter(deleted_at=None).exclude(connection_digest="").order_by()
    return {
        (uid, digest, mirror)
        for uid, digest, original, *wanted in reachable.values_list("pk", "connection_digest", "duplicate_of", *wishes)
        if owner_of(uid, watchers) == name
        # A duplicate from before they were refused may have namespaces, whose drift must still be repaired.
        for mirror, is_wanted in [(None, not original), *zip(mirrors.optional, wanted, strict=True)]
        if is_wanted
    }


def _connections(uids: Collection[uuid.UUID]) -> dict[uuid.UUID, Connection | None]:
    return {each.pk: each.connection for each in Cluster.objects.filter(pk__in=uids).only("stored_connection")}
