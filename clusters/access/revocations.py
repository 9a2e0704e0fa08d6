"""Removes the access that a forced deletion left in a cluster, as soon as that cluster is reachable."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from typing import Any

from django.utils import timezone

from clusters.kube.client import ERRORS, Api, call_api, explain
from clusters.kube.connection import Connection
from clusters.kube.errors import deadline
from clusters.models import Cluster, Revocation
from clusters.watch.cluster_watcher import in_database
from console.core.models import Event
from console.core.reconcile.run import Run

MAX_AT_ONCE = 50
TIMEOUT_SECONDS = 20
RETRY_AFTER = timedelta(seconds=5)

#: The handler for each `Revocation.kind`, added at startup. It is called with the API, the cluster and the stored
#: arguments, until it succeeds, so it must be safe to repeat.
handlers: dict[str, Callable[..., Awaitable[None]]] = {}


def request(cluster: Cluster, kind: str, description: str, **arguments: Any) -> None:
    Revocation.objects.create(cluster=cluster, kind=kind, description=description, arguments=arguments)


async def run_due() -> None:
    await asyncio.gather(*(_attempt(revocation, connection) for revocation, connection in await in_database(_due)))


def run_all(cluster: Cluster, run: Run) -> None:
    """Run a cluster's revocations before it is detached, after which the console cannot reach it."""
    if connection := cluster.connection:
        for revocation in cluster.revocations.all():
            call_api(run, connection, partial(_revoke, revocation))
            _finish(revocation)


def _due() -> list[tuple[Revocation, Connection]]:
    rows = Revocation.objects.filter(next_try_at__lte=timezone.now(), cluster__custody="", cluster__deleted_at=None)
    rows = rows.exclude(cluster__connection_digest="").select_related("cluster__tenant").order_by("next_try_at")
    return [(row, connection) for row in rows[:MAX_AT_ONCE] if (connection := row.cluster.connection)]


async def _revoke(revocation: Revocation, api: Api) -> None:
    await handlers[revocation.kind](api, revocation.cluster, **revocation.arguments)


async def _attempt(revocation: Revocation, connection: Connection) -> None:
    try:
        async with deadline(TIMEOUT_SECONDS), Api(connection) as api:
            await _revoke(revocation, api)
    except ERRORS as error:
        failed = {"failure": explain(error, connection)[1], "next_try_at": timezone.now() + RETRY_AFTER}
        await in_database(partial(Revocation.objects.filter(pk=revocation.pk).update, **failed))
    else:
        await in_database(partial(_finish, revocation))


def _finish(revocation: Revocation) -> None:
    if Revocation.objects.filter(pk=revocation.pk).delete()[0]:
        Event.record(revocation.cluster, "AccessRevoked", f"Removed what a forced deletion had left: {revocation}")
