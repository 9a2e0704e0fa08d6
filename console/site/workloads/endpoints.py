"""Shows public endpoints in the overview panel of a cluster, node or namespace, and in the API."""

import uuid
from collections.abc import Iterable
from typing import Any

import django_filters as filters
from django.db.models import QuerySet
from rest_framework import generics

from clusters.models import Cluster, PublicEndpoint
from console.core.api.lists import ListFilter
from console.core.api.serializers import API_VERSION, Flag, Number, StrictSerializer, Text, TextList
from console.core.live import publish
from console.core.models import Resource, User
from console.core.resource.filters import StableOrdering, without_labels
from console.core.resource.lookup import Scope
from tenancy.models import Namespace

from .scope import WorkloadScope, name_contains, served_by

MAX_IN_PANEL = 6


def with_node_address(scope: WorkloadScope, endpoints: Iterable[PublicEndpoint]) -> list[PublicEndpoint]:
    """On a node's page, node ports link to that node's address."""
    endpoints = list(endpoints)
    for endpoint in endpoints:
        endpoint.via_node_address = scope.node.reachable_address if scope.node else ""
    return endpoints


def panel(user: User, obj: Any) -> dict[str, Any]:
    scope = WorkloadScope.of(obj)
    shown = with_node_address(scope, scope.endpoints()[: MAX_IN_PANEL + 1])
    return {"workload_scope": scope, "endpoints": shown[:MAX_IN_PANEL], "has_more_endpoints": len(shown) > MAX_IN_PANEL}


def refresh_namespace_pages(cluster: uuid.UUID, namespaces: set[str] | None, **_: Any) -> None:
    node_ports = PublicEndpoint.objects.filter(cluster=cluster, source=PublicEndpoint.Source.NODE_PORT)
    affected = node_ports.values("namespace") if namespaces is None else namespaces
    for namespace in Namespace.objects.filter(cluster=cluster, namespace__in=affected).only("pk"):
        publish.refresh_page(namespace)


class EndpointMetadata(StrictSerializer):
    name = Text(source="owner", help_text="The name of the Service, Ingress or pod.")
    namespace = Text(source="cluster.name", help_text="The cluster's name.")


class PublicEndpointSerializer(StrictSerializer):
    apiVersion = Text(default=API_VERSION)
    kind = Text(default="PublicEndpoint")
    metadata = EndpointMetadata(source="*")
    type = Text(source="source", help_text="NodePort, LoadBalancer, HostPort or Ingress.")
    namespace = Text(help_text="The Kubernetes namespace.")
    nodeName = Text(source="node_name")
    addresses = TextList()
    port = Number()
    protocol = Text()
    serviceName = Text(source="service_name", help_text="NAMESPACE:NAME, as are podName and ingressName.")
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
    nodeName = filters.CharFilter(method="by_node", help_text="That node's host ports, and all node ports.")
    ordering = StableOrdering(fields={"owner": "name", "namespace": "namespace", "port": "port"})

    def by_text(self, rows: QuerySet[Any], _: str, text: str) -> QuerySet[Any]:
        return rows.filter(name_contains(text))

    def by_node(self, rows: QuerySet[Any], _: str, name: str) -> QuerySet[Any]:
        return rows.filter(served_by(name))


class ClusterEndpoints(generics.ListAPIView[PublicEndpoint]):
    """Where workloads can be reached from outside the cluster."""

    model = PublicEndpoint
    parent_model: type[Resource] = Cluster
    serializer_class = PublicEndpointSerializer
    filter_backends = [ListFilter]
    filterset_class = EndpointFilter

    def get_queryset(self) -> QuerySet[PublicEndpoint]:
        if getattr(self, "swagger_fake_view", False):
            return PublicEndpoint.objects.none()
        parent = Scope.of(self.request, self.parent_model, self.kwargs).get(self.kwargs["name"])
        return WorkloadScope.of(parent).endpoints()


class NamespaceEndpoints(ClusterEndpoints):
    """Where the namespace's workloads can be reached from outside the cluster."""

    parent_model = Namespace
