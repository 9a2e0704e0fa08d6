"""Stores samples, sums them up, and forgets them."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from django.db import connection, transaction
from django.db.models import Avg, QuerySet, Sum
from django.utils import timezone

from clusters.models import Cluster
from console.core.live import publish

from .models import COARSE, FIGURES, FINE, SPANS, UsageSample

LOCK = 0x75736167
COLUMNS = (*FIGURES, "unmeasured")


def start_of(step: int, moment: datetime) -> datetime:
    return datetime.fromtimestamp(moment.timestamp() // step * step, UTC)


def store(at: datetime, samples: Sequence[UsageSample]) -> None:
    """All are fine samples of that time. Storing one twice counts it once."""
    hour, tenants = start_of(COARSE, at), {each.tenant_id for each in samples}
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [LOCK])
        remaining = set(
            Cluster.objects.filter(pk__in=[each.cluster_id for each in samples]).values_list("pk", flat=True)
        )
        of_clusters = UsageSample.objects.filter(cluster__in=remaining)
        of_tenants = UsageSample.objects.filter(cluster=None, tenant__in=tenants)
        _replace(of_clusters, FINE, at, [each for each in samples if each.cluster_id in remaining])
        parts = UsageSample.objects.filter(cluster__isnull=False, tenant__in=tenants, step=FINE, at=at)
        _replace(of_tenants, FINE, at, _combined(parts, Sum, "tenant_id"))
        for rows in (of_clusters, of_tenants):
            in_the_hour = rows.filter(step=FINE, at__range=(hour, at))
            _replace(rows, COARSE, hour, _combined(in_the_hour, Avg, "tenant_id", "cluster_id"))
        publish.lists_touched(Cluster.plural, tenants)


def read(rows: QuerySet[UsageSample], step: int, now: datetime) -> list[UsageSample]:
    """Summed for each time, oldest first."""
    return _combined(rows.filter(step=step, at__gte=now - SPANS[step]).order_by("at"), Sum, "at")


def delete_expired() -> None:
    for step, span in SPANS.items():
        UsageSample.objects.filter(step=step, at__lt=timezone.now() - span).delete()


def _combined(rows: QuerySet[UsageSample], function: Any, *by: str) -> list[UsageSample]:
    groups = rows.values_list(*by).annotate(*map(function, COLUMNS))
    return [UsageSample(**dict(zip((*by, *COLUMNS), group, strict=True))) for group in groups]


def _replace(rows: QuerySet[UsageSample], step: int, at: datetime, samples: list[UsageSample]) -> None:
    for sample in samples:
        sample.step, sample.at = step, at
    rows.filter(step=step, at=at).delete()
    UsageSample.objects.bulk_create(samples, batch_size=1000)
