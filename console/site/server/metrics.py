"""Serves `/metrics` for Prometheus: gauges read from the database, and the metrics that each replica reports."""

from collections.abc import Iterable, Iterator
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

#: The gauges that are read from the database at each scrape. Each name has its help text and its labels.
DATABASE_GAUGES = {
    "moorage_clusters": ("Number of clusters", ["tenant", "phase"]),
    "moorage_nodes": ("Number of nodes", ["tenant", "phase"]),
    "moorage_attention_items": ("Number of open attention items", ["tenant", "severity"]),
    "moorage_queue_depth": ("Number of objects that are due to be reconciled and wait for a worker", ["kind"]),
    "moorage_queue_lag_seconds": ("Seconds for which the longest-waiting object has been due", ["kind"]),
    "moorage_replica": ("Always 1, for each running console process", ["replica", "process", "state", "version"]),
}


class ConsoleCollector(Collector):
    def __init__(self, user: User) -> None:
        self.replicas = list(ControlPlane.objects.for_user(user))

    def collect(self) -> Iterator[Metric]:
        yield _gauge("moorage_clusters", _count_by_tenant(Cluster.objects.all(), "phase"))
        yield _gauge("moorage_nodes", _count_by_tenant(Node.objects.all(), "phase"))
        yield _gauge("moorage_attention_items", _count_by_tenant(AttentionItem.objects.open(), "severity"))
        backlog = queue.backlog()
        yield _gauge("moorage_queue_depth", [(row.kind, row.depth) for row in backlog])
        yield _gauge("moorage_queue_lag_seconds", [(row.kind, row.lag_seconds) for row in backlog])
        yield _gauge("moorage_replica", [(row.name, row.process, row.state, row.version, 1) for row in self.replicas])
        yield from self._replica_metrics()

    def _replica_metrics(self) -> Iterable[Metric]:
        """Merges the metrics of all replicas, and adds the label `replica`."""
        merged: dict[str, Metric] = {}
        for replica, metrics in reports.read(row.name for row in self.replicas).items():
            for metric in metrics:
                family = merged.setdefault(metric.name, Metric(metric.name, metric.documentation, metric.type))
                for sample in metric.samples:
                    family.add_sample(sample.name, {**sample.labels, "replica": replica}, sample.value)
        return merged.values()


@require_safe
@never_cache
def serve(request: HttpRequest) -> HttpResponse:
    try:
        user, _ = BearerAuthentication().authenticate(Request(request)) or (None, None)
    except AuthenticationFailed:
        user = None
    if user and user.is_superuser and not user.limits.project_uid:
        return HttpResponse(generate_latest(ConsoleCollector(user)), content_type=CONTENT_TYPE_PLAIN_0_0_4)
    advice = "Send a superuser's token. A read-only one will do.\n"
    headers = {"WWW-Authenticate": "Bearer"}
    return HttpResponse(advice, content_type="text/plain", status=403 if user else 401, headers=headers)


def _count_by_tenant(rows: QuerySet[Any], column: str) -> Iterable[Any]:
    return rows.order_by().values_list("tenant__name", column).annotate(count=Count("*"))


def _gauge(name: str, rows: Iterable[tuple[Any, ...]]) -> Metric:
    """Each row holds the values of the labels, and then the gauge's value."""
    help_text, labels = DATABASE_GAUGES[name]
    gauge = GaugeMetricFamily(name, help_text, labels=labels)
    for *label_values, value in rows:
        gauge.add_metric([text or "" for text in label_values], value)
    return gauge
