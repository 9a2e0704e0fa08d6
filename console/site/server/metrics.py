"""`/metrics`, for Prometheus: the fleet as it is stored, and what each replica reports of itself."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from clusters.models import Cluster
from console.core.auth.authentication import BearerAuthentication
from console.core.models import ControlPlane, User
from console.core.ops.replicas import reports
from console.core.resource import queue
from console.site.alerts.models import AttentionItem
from nodes.models import Node


class Everything(Collector):
    def __init__(self, user: User) -> None:
        self.replicas = list(ControlPlane.objects.for_user(user))

    def collect(self) -> Iterator[Metric]:
        yield _counted("clusters", "Clusters", Cluster.objects.all(), "phase")
        yield _counted("nodes", "Nodes", Node.objects.all(), "phase")
        yield _counted("attention_items", "Open attention items", AttentionItem.objects.open(), "severity")
        backlog = queue.backlog()
        yield _gauge("queue_depth", "Objects that are due", ["kind"], [(each.kind, each.depth) for each in backlog])
        lags = [(each.kind, each.lag_seconds) for each in backlog]
        yield _gauge("queue_lag_seconds", "How long the oldest has been due", ["kind"], lags)
        present = [(each.name, each.process, each.state, each.version, 1) for each in self.replicas]
        yield _gauge("replica", "A running process", ["replica", "process", "state", "version"], present)
        yield from self._reported()

    def _reported(self) -> Iterator[Metric]:
        merged: dict[str, Metric] = {}
        for replica, metrics in reports.read(each.name for each in self.replicas).items():
            for metric in metrics:
                whole = merged.setdefault(metric.name, Metric(metric.name, metric.documentation, metric.type))
                for sample in metric.samples:
                    whole.add_sample(sample.name, {**sample.labels, "replica": replica}, sample.value)
        yield from merged.values()


@require_safe
@never_cache
def serve(request: HttpRequest) -> HttpResponse:
    try:
        user, _ = BearerAuthentication().authenticate(Request(request)) or (None, None)
    except AuthenticationFailed:
        user = None
    if user and user.is_superuser and not user.limits.project_uid:
        return HttpResponse(generate_latest(Everything(user)), content_type=CONTENT_TYPE_PLAIN_0_0_4)
    advice, headers = "Send a superuser's token. A read-only one will do.\n", {"WWW-Authenticate": "Bearer"}
    return HttpResponse(advice, content_type="text/plain", status=403 if user else 401, headers=headers)


def _counted(name: str, title: str, rows: QuerySet[Any], by: str) -> Metric:
    counts = rows.order_by().values_list("tenant__name", by).annotate(count=Count("*"))
    return _gauge(name, title, ["tenant", by], list(counts))


def _gauge(name: str, title: str, labels: list[str], rows: list[tuple[Any, ...]]) -> Metric:
    gauge = GaugeMetricFamily(f"moorage_{name}", title, labels=labels)
    for *values, amount in rows:
        gauge.add_metric([value or "" for value in values], amount)
    return gauge
