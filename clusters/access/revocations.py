"""Takes away the access that a forced deletion left in a cluster, as soon as that cluster answers."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from typing import Any

from django.utils import timezone

from clusters.kube.calls import call_api
from clusters.kube.client import ERRORS, Api, explain
from clusters.kube.connection import Connection
from clusters.kube.errors import deadline
from clusters.models import Cluster, Revocation
from clusters.watch.cluster_watcher import in_database
from console.core.models import Event
from console.core.reconcile.run import Run

MAX_AT_ONCE = 50
TIMEOUT_SECONDS = 20
RETRY_AFTER = timedelta(seconds=5)

#: By kind. Each takes the API, the cluster and the stored arguments, and can run twice.
handlers: dict[str, Callable[..., Awaitable[None]]] = {}


def request(cluster: Cluster, kind: str, description: str, **arguments: Any) -> None:
    Revocation.objects.create(cluster=cluster, kind=kind, description=description, arguments=arguments)


async def carry_out_due() -> None:
    await asyncio.gather(*(_attempt(*each) for each in await in_database(_due)))


def carry_out_all(cluster: Cluster, run: Run) -> None:
    """Before a detach, after which the console has no way into the cluster."""
    if connection := cluster.connection:
        for revocation in cluster.revocations.all():
            call_api(run, connection, partial(_carry_out, revocation))
            _finish(revocation)


def _due() -> list[tuple[Revocation, Connection]]:
    rows = Revocation.objects.filter(next_try_at__lte=timezone.now(), cluster__custody="", cluster__deleted_at=None)
    rows = rows.exclude(cluster__connection_digest="").select_related("cluster__tenant").order_by("next_try_at")
    return [(each, connection) for each in rows[:MAX_AT_ONCE] if (connection := each.cluster.connection)]


async def _carry_out(revocation: Revocation, api: Api) -> None:
    await handlers[revocation.kind](api, revocation.cluster, **revocation.arguments)


async def _attempt(revocation: Revocation, connection: Connection) -> None:
    try:
        async with deadline(TIMEOUT_SECONDS), Api(connection) as api:
            await _carry_out(revocation, api)
    except ERRORS as error:
        failed = {"failure": explain(error, connection)[1], "next_try_at": timezone.now() + RETRY_AFTER}
        await in_database(partial(Revocation.objects.filter(pk=revocation.pk).update, **failed))
    else:
        await in_database(partial(_finish, revocation))


def _finish(revocation: Revocation) -> None:
    if Revocation.objects.filter(pk=revocation.pk).delete()[0]:
        Event.record(revocation.cluster, "AccessRevoked", f"Removed what a forced deletion had left: {revocation}")
