"""Takes one sample of each reachable cluster every five minutes."""

import asyncio
import logging
from datetime import datetime
from functools import partial
from uuid import UUID

from django.db.models import BooleanField, ExpressionWrapper
from django.utils import timezone

from clusters.kube import quantities
from clusters.kube.client import Api
from clusters.kube.connection import Connection
from clusters.models import Cluster
from clusters.watch.cluster_watcher import in_database
from console.site.alerts.checks.health import reports
from nodes.models import Node
from nodes.values.observations import ObservedNode

from . import history, kubelets
from .models import FINE, UsageSample

logger = logging.getLogger("moorage.watch")

AT_ONCE = 16


async def take_due() -> None:
    at, turns = history.start_of(FINE, timezone.now()), asyncio.Semaphore(AT_ONCE)

    async def take(uid: UUID) -> UsageSample | None:
        async with turns:
            try:
                return await _measure(uid)
            except Exception:  # one cluster's fault must not cost the others their samples
                logger.exception("Measuring cluster %s failed", uid)
                return None

    taken = await asyncio.gather(*map(take, await in_database(partial(_due, at))))
    if samples := list(filter(None, taken)):
        await in_database(partial(history.store, at, samples))


def _due(at: datetime) -> list[UUID]:
    sampled = UsageSample.objects.filter(step=FINE, at=at, cluster__isnull=False).values("cluster")
    answering = Cluster.objects.filter(reports("Ready", True), deleted_at=None)
    return list(answering.filter(node_count__gt=0).exclude(pk__in=sampled).values_list("pk", flat=True))


async def _measure(uid: UUID) -> UsageSample | None:
    if not (known := await in_database(partial(_known, uid))):
        return None
    sample, connection, nodes = known
    async with Api(connection) as api:
        uses = await kubelets.read(api, [name for name, is_ready in nodes.items() if is_ready])
    if uses:
        sample.cpu_used = sum(each.cpu.usage_nano_cores for each in uses) / 1e9
        sample.memory_used = sum(each.memory.working_set_bytes for each in uses)
    sample.unmeasured = len(nodes) - len(uses)
    return sample


def _known(uid: UUID) -> tuple[UsageSample, Connection, dict[str, bool]] | None:
    """What the watcher has mirrored, and whether each node whose room is in its sums is ready."""
    cluster = Cluster.objects.only("tenant", "stored_connection", "allocatable", "requested").filter(pk=uid).first()
    if not (cluster and (connection := cluster.connection)):
        return None
    sample = UsageSample(tenant_id=cluster.tenant_id, cluster_id=uid)
    for part in ("allocatable", "requested"):
        amounts = quantities.parse(getattr(cluster, part))
        for name in ("cpu", "memory"):
            setattr(sample, f"{name}_{part}", float(amounts.get(name, 0)))
    registered = Node.objects.filter(reports("Registered", True), cluster=uid).order_by()
    rows = registered.values_list("name", "internal_spec", ExpressionWrapper(reports("Ready", True), BooleanField()))
    return (
        sample,
        connection,
        {name: is_ready for name, spec, is_ready in rows if ObservedNode({}, {}, spec, {}).counts},
    )
