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
from console.site.queries import has_condition
from nodes.models import Node
from nodes.values.observations import ObservedNode

from . import history, kubelets
from .models import FINE, UsageSample

logger = logging.getLogger("moorage.watch")

MAX_CONCURRENT_CLUSTERS = 16


async def sample_due_clusters() -> None:
    at = history.start_of(FINE, timezone.now())
    semaphore = asyncio.Semaphore(MAX_CONCURRENT_CLUSTERS)

    async def try_measure(uid: UUID) -> UsageSample | None:
        async with semaphore:
            try:
                return await _measure(uid)
            except Exception:  # one cluster's fault must not cost the others their samples
                logger.exception("Measuring cluster %s failed", uid)
                return None

    results = await asyncio.gather(*map(try_measure, await in_database(partial(_due_clusters, at))))
    if samples := list(filter(None, results)):
        await in_database(partial(history.store, at, samples))


def _due_clusters(at: datetime) -> list[UUID]:
    sampled = UsageSample.objects.filter(step=FINE, at=at, cluster__isnull=False).values("cluster")
    reachable = Cluster.objects.filter(has_condition("Ready", True), deleted_at=None)
    return list(reachable.filter(node_count__gt=0).exclude(pk__in=sampled).values_list("pk", flat=True))


async def _measure(uid: UUID) -> UsageSample | None:
    stored = await in_database(partial(_read_stored, uid))
    if not stored:
        return None
    sample, connection, nodes = stored
    async with Api(connection) as api:
        usages = await kubelets.read(api, [name for name, is_ready in nodes.items() if is_ready])
    if usages:
        sample.cpu_used = sum(usage.cpu.usage_nano_cores for usage in usages) / 1e9
        sample.memory_used = sum(usage.memory.working_set_bytes for usage in usages)
    sample.unmeasured = len(nodes) - len(usages)
    return sample


def _read_stored(uid: UUID) -> tuple[UsageSample, Connection, dict[str, bool]] | None:
    """Returns the sample without its usage, the connection, and whether each node in the sample's sums is ready."""
    cluster = Cluster.objects.only("tenant", "stored_connection", "allocatable", "requested").filter(pk=uid).first()
    if not (cluster and (connection := cluster.connection)):
        return None
    sample = UsageSample(tenant_id=cluster.tenant_id, cluster_id=uid)
    for part in ("allocatable", "requested"):
        amounts = quantities.parse(getattr(cluster, part))
        for name in ("cpu", "memory"):
            setattr(sample, f"{name}_{part}", float(amounts.get(name, 0)))
    registered = Node.objects.filter(has_condition("Registered", True), cluster=uid).order_by()
    rows = registered.values_list(
        "name", "internal_spec", ExpressionWrapper(has_condition("Ready", True), BooleanField())
    )
    nodes = {name: is_ready for name, spec, is_ready in rows if ObservedNode({}, {}, spec, {}).is_schedulable_worker}
    return sample, connection, nodes
