"""Stores usage samples, keeps their sums by tenant and their hourly means, and deletes old ones."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from django.db import connection, transaction
from django.db.models import Avg, QuerySet, Sum
from django.utils import timezone

from clusters.models import Cluster
from console.core.live import publish

from .models import COARSE, FIGURES, FINE, SPANS, UsageSample

ADVISORY_LOCK = 0x75736167
COLUMNS = (*FIGURES, "unmeasured")


def start_of(step: int, moment: datetime) -> datetime:
    return datetime.fromtimestamp(moment.timestamp() // step * step, UTC)


def store(at: datetime, samples: Sequence[UsageSample]) -> None:
    """Stores the fine samples taken at that time. Storing a sample again replaces it."""
    hour = start_of(COARSE, at)
    tenants = {sample.tenant_id for sample in samples}
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [ADVISORY_LOCK])
        sampled = Cluster.objects.filter(pk__in=[sample.cluster_id for sample in samples])
        existing = set(sampled.values_list("pk", flat=True))  # a cluster may have been deleted meanwhile
        cluster_rows = UsageSample.objects.filter(cluster__in=existing)
        tenant_rows = UsageSample.objects.filter(cluster=None, tenant__in=tenants)
        _replace(cluster_rows, FINE, at, [sample for sample in samples if sample.cluster_id in existing])
        parts = UsageSample.objects.filter(cluster__isnull=False, tenant__in=tenants, step=FINE, at=at)
        _replace(tenant_rows, FINE, at, _aggregate(parts, Sum, "tenant_id"))
        for rows in (cluster_rows, tenant_rows):
            in_the_hour = rows.filter(step=FINE, at__range=(hour, at))
            _replace(rows, COARSE, hour, _aggregate(in_the_hour, Avg, "tenant_id", "cluster_id"))
        publish.refresh_lists(Cluster.plural, tenants)


def read(rows: QuerySet[UsageSample], step: int, now: datetime) -> list[UsageSample]:
    """Returns one summed sample for each time, oldest first."""
    return _aggregate(rows.filter(step=step, at__gte=now - SPANS[step]).order_by("at"), Sum, "at")


def delete_expired() -> None:
    for step, span in SPANS.items():
        UsageSample.objects.filter(step=step, at__lt=timezone.now() - span).delete()


def _aggregate(rows: QuerySet[UsageSample], function: Any, *by: str) -> list[UsageSample]:
    groups = rows.values_list(*by).annotate(*map(function, COLUMNS))
    return [UsageSample(**dict(zip((*by, *COLUMNS), group, strict=True))) for group in groups]


def _replace(rows: QuerySet[UsageSample], step: int, at: datetime, samples: list[UsageSample]) -> None:
    for sample in samples:
        sample.step, sample.at = step, at
    rows.filter(step=step, at=at).delete()
    UsageSample.objects.bulk_create(samples, batch_size=1000)
