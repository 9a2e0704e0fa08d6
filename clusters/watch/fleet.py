"""Starts and stops the ClusterWatchers for this replica's share of the clusters."""

import asyncio
import time
import uuid
from collections.abc import Collection, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple, NoReturn

from django.db.models import BooleanField, ExpressionWrapper

from clusters.kube.connection import Connection
from clusters.models import Cluster
from console.core.ops.replicas.presence import owner_of
from console.core.outcomes import throttled

from . import mirrors
from .cluster_watcher import ClusterWatcher, FleetState, OptionalWatcher, in_database

#: Starting more at once would make their first calls time out.
MAX_STARTED_AT_ONCE = 50
#: A large fleet's list of clusters is read less often, unless the replicas change.
CLUSTERS_READ_PER_SECOND = 250
MAX_SYNC_SECONDS = 5


class Assignment(NamedTuple):
    """What one ClusterWatcher works on. When a part of it changes, the watcher is replaced."""

    cluster_uid: uuid.UUID
    connection_digest: str
    #: None for the cluster's main watcher.
    optional_mirror: type[mirrors.OptionalMirror] | None


class Fleet:
    def __init__(self, name: str) -> None:
        self.name = name
        self.state = FleetState()
        self.tasks: dict[Assignment, asyncio.Task[NoReturn]] = {}
        self.replicas: Sequence[str] = ()
        self.settled_until = 0.0

    def is_due(self, replicas: Sequence[str]) -> bool:
        return replicas != self.replicas or time.monotonic() >= self.settled_until

    async def sync(self, replicas: Sequence[str]) -> None:
        """Stops the watchers that are no longer this replica's, and starts some of those that are missing."""
        wanted = await in_database(partial(assignments_of, self.name, replicas))
        for assignment in self.tasks.keys() - wanted:
            self.tasks.pop(assignment).cancel()
            self.state.clear_unreachable(assignment.cluster_uid)
        # Main watchers go first, since they report the clusters' health.
        missing = sorted(wanted - self.tasks.keys(), key=lambda assignment: bool(assignment.optional_mirror))
        if missing:
            await self._start(missing[:MAX_STARTED_AT_ONCE])
        self.state.clusters = sum(not assignment.optional_mirror for assignment in self.tasks)
        pause = 0 if missing else throttled(self.state.clusters, CLUSTERS_READ_PER_SECOND, at_most=MAX_SYNC_SECONDS)
        self.replicas, self.settled_until = replicas, time.monotonic() + pause

    async def _start(self, assignments: Sequence[Assignment]) -> None:
        connections = await in_database(partial(_connections, {uid for uid, _, _ in assignments}))
        for assignment in assignments:
            uid, _, mirror = assignment
            connection = connections.get(uid)
            if connection and mirror:
                self.tasks[assignment] = asyncio.create_task(OptionalWatcher(uid, connection, mirror, self.state).run())
            elif connection:
                self.tasks[assignment] = asyncio.create_task(ClusterWatcher(uid, connection, self.state).run())

    def stop(self) -> None:
        self.state, self.replicas = FleetState(), ()
        while self.tasks:
            self.tasks.popitem()[1].cancel()


def assignments_of(name: str, replicas: Sequence[str]) -> set[Assignment]:
    wanted_columns = (ExpressionWrapper(mirror.wanted_by(), BooleanField()) for mirror in mirrors.optional)
    clusters = Cluster.objects.filter(deleted_at=None).exclude(connection_digest="").order_by()
    rows = clusters.values_list("pk", "connection_digest", "duplicate_of", *wanted_columns)
    assignments = set()
    for uid, digest, duplicate_of, *wanted in rows:
        if owner_of(uid, replicas) != name:
            continue
        if not duplicate_of:
            assignments.add(Assignment(uid, digest, None))
        # A duplicate keeps its optional mirrors: an old one may have namespaces whose drift must still be repaired.
        assignments.update(Assignment(uid, digest, mirror) for mirror in compress(mirrors.optional, wanted))
    return assignments


def _connections(uids: Collection[uuid.UUID]) -> dict[uuid.UUID, Connection | None]:
    return {row.pk: row.connection for row in Cluster.objects.filter(pk__in=uids).only("stored_connection")}
