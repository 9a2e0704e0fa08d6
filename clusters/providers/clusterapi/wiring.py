from typing import Any

from django.db.models import Q
from drf_spectacular.utils import extend_schema_field

from clusters import api
from clusters.models import Cluster, providers
from console.core.resource import losses, status
from console.core.resource.queue import wake_all

from .pages import lost_by_edit
from .provider import ClusterApi
from .settings import ClusterApiConfig


def _on_phases(objects: list[Cluster], **_: Any) -> None:
    """A management cluster is back, or a cluster stopped answering and may have a new kubeconfig."""
    ready = [each.pk for each in objects if each.phase in ("Ready", "Degraded")]
    lost = [each.pk for each in objects if each.phase == "Unavailable"]
    if ready or lost:
        concerned = Q(management_cluster__in=ready) | Q(pk__in=lost)
        wake_all(Cluster.objects.filter(concerned, provider_name=Cluster.CLUSTER_API))


def connect() -> None:
    providers.register(ClusterApi())
    extend_schema_field(ClusterApiConfig)(api.ClusterApiConfigField)  # type: ignore[arg-type]
    losses.register(Cluster, lost_by_edit)
    status.phases_changed.connect(_on_phases, sender=Cluster)
