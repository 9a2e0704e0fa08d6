"""Public endpoints in overviews and in the API."""

import uuid
from collections.abc import Iterable
from typing import Any

import django_filters as filters
from django.db.models import QuerySet
from rest_framework import generics

from clusters.models import Cluster, PublicEndpoint
from console.core.api.lists import ListFilter
from console.core.api.serializers import API_VERSION, Flag, Number, Part, Text, TextList
from console.core.live import publish
from console.core.models import Resource, User
from console.core.resource.filters import StableOrdering, without_labels
from console.core.resource.lookup import Scope
from tenancy.models import Namespace

from .places import Place, named_like, served_by

ON_OVERVIEW = 6


def as_seen(place: Place, found: Iterable[PublicEndpoint]) -> list[PublicEndpoint]:
    shown = list(found)
    for each in shown:
        each.seen_from = place.node.reachable_address if place.node else ""
    return shown


def panel(user: User, obj: Any) -> dict[str, Any]:
    place = Place.of(obj)
    shown = as_seen(place, place.endpoints()[: ON_OVERVIEW + 1])
    return {"place": place, "endpoints": shown[:ON_OVERVIEW], "has_more_endpoints": len(shown) > ON_OVERVIEW}


def tell_namespaces(cluster: uuid.UUID, namespaces: set[str] | None, **_: Any) -> None:
    node_ports = PublicEndpoint.objects.filter(cluster=cluster, source=PublicEndpoint.Source.NODE_PORT)
    affected = node_ports.values("namespace") if namespaces is None else namespaces
    for record in Namespace.objects.filter(cluster=cluster, namespace__in=affected).only("pk"):
        publish.touched(record)


class EndpointMetadata(Part):
    name = Text(source="owner", help_text="Of the Service, the Ingress or the pod.")
    namespace = Text(source="cluster.name", help_text="The cluster's name.")


class PublicEndpointSerializer(Part):
    apiVersion = Text(default=API_VERSION)
    kind = Text(default="PublicEndpoint")
    metadata = EndpointMetadata(source="*")
    type = Text(source="source", help_text="NodePort, LoadBalancer, HostPort or Ingress.")
    namespace = Text(help_text="In the cluster.")
    nodeName = Text(source="node_name")
    addresses = TextList()
    port = Number()
    protocol = Text()
    serviceName = Text(source="service_name", help_text="As NAMESPACE:NAME, like the pod's and the Ingress's.")
    podName = Text(source="pod_name")
    ingressName = Text(source="ingress_name")
    hostname = Text()
    path = Text()
    allNodes = Flag(source="all_nodes")
    urls = TextList()


class EndpointFilter(filters.FilterSet):
    search = filters.CharFilter(method="by_text", help_text="Part of a name or a host name.")
    labelSelector = without_labels("Endpoints")
    namespace = filters.CharFilter()
    type = filters.CharFilter(field_name="source", lookup_expr="iexact")
    nodeName = filters.CharFilter(method="by_node", help_text="Its host ports, and all node ports.")
    ordering = StableOrdering(fields={"owner": "name", "namespace": "namespace", "port": "port"})

    def by_text(self, rows: QuerySet[Any], _: str, text: str) -> QuerySet[Any]:
        return rows.filter(named_like(text))

    def by_node(self, rows: QuerySet[Any], _: str, name: str) -> QuerySet[Any]:
        return rows.filter(served_by(name))


class ClusterEndpoints(generics.ListAPIView[PublicEndpoint]):
    """Where workloads can be reached from outside the cluster."""

    model = PublicEndpoint
    below: type[Resource] = Cluster
    serializer_class = PublicEndpointSerializer
    filter_backends = [ListFilter]
    filterset_class = EndpointFilter

    def get_queryset(self) -> QuerySet[PublicEndpoint]:
        if getattr(self, "swagger_fake_view", False):
            return PublicEndpoint.objects.none()
        return Place.of(Scope.of(self.request, self.below, self.kwargs).get(self.kwargs["name"])).endpoints()


class NamespaceEndpoints(ClusterEndpoints):
    """Where the namespace's workloads can be reached from outside the cluster."""

    below = Namespace
