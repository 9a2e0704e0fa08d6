"""The API and the list filters of the inventory's kinds."""

from typing import Any

import django_filters as filters
from django.db.models import QuerySet
from rest_framework import serializers

from console.core.api.serializers import (
    Number,
    ReconciledStatus,
    Reference,
    ResourceSerializer,
    Status,
    TenantSpec,
    Text,
    TextList,
    TextMap,
)
from console.core.api.views import Creatable, ReconciledViewSet
from console.core.resource import selectors
from console.core.resource.filters import ORDERS, ResourceFilter, StableOrdering, validate_selector
from nodes.models import CloudCredential

from .models import Group, Host, HostCluster, Location


class TaggedFilter(ResourceFilter):
    tagSelector = filters.CharFilter(
        method="by_tags",
        label="Tags",
        max_length=2000,
        validators=[validate_selector],
        help_text="Like labelSelector, but for the object's own tags.",
    )

    def by_tags(self, rows: QuerySet[Any], _: str, selector: str) -> QuerySet[Any]:
        return rows.filter(selectors.parse(selector, "tags"))


class LocatedFilter(TaggedFilter):
    location = filters.CharFilter(field_name="location__name", max_length=253)
    ordering = StableOrdering(fields={**ORDERS, "location__name": "location"})


class HostFilter(LocatedFilter):
    hostCluster = filters.CharFilter(field_name="host_cluster__name", max_length=253)
    ordering = StableOrdering(fields={**ORDERS, "location__name": "location", "fqdn": "address"})

    def by_text(self, rows: QuerySet[Any], name: str, text: str) -> QuerySet[Any]:
        return super().by_text(rows, name, text) | rows.filter(fqdn__icontains=text)


class TaggedSpec(TenantSpec):
    unsupported = {"version": "Moorage keeps the version. For a conditional write, give metadata.resourceVersion."}

    tags = TextMap()


class LocatedSpec(TaggedSpec):
    location = Reference(Location, help_text="It cannot be changed.")


class SiteStatus(Status):
    version = Text(source="resource_version", help_text="The same as metadata.resourceVersion.")
    statuses = TextMap(help_text="ProvisionState, HealthState, Version and, where something is wrong, Error.")


class LocationSpec(TaggedSpec):
    description = Text()


class LocationStatus(SiteStatus, ReconciledStatus):
    hostCounts = serializers.DictField(child=Number(), source="host_counts", required=False, help_text="By phase.")


class LocationSerializer(ResourceSerializer):
    spec = LocationSpec(source="*")
    status = LocationStatus(source="*", read_only=True)


class LocationViewSet(Creatable, ReconciledViewSet):
    model = Location
    serializer_class = LocationSerializer
    filterset_class = TaggedFilter


class GroupSpec(LocatedSpec):
    description = Text()
    managedBy = Text(source="managed_by", help_text="While this is set, only a write with `manager` changes the group.")
    manager = Text(write_only=True, help_text="Who is writing. It is compared with `managedBy`, and not stored.")


class GroupStatus(SiteStatus):
    clusters = TextList(source="cluster_names")


class GroupSerializer(ResourceSerializer):
    spec = GroupSpec(source="*")
    status = GroupStatus(source="*", read_only=True)


class GroupViewSet(Creatable):
    model = Group
    serializer_class = GroupSerializer
    filterset_class = LocatedFilter


class HostClusterSpec(LocatedSpec):
    description = Text()
    fqdn = Text()


class HostClusterStatus(LocationStatus):
    nodes = TextList(source="host_names", help_text="Its hosts.")


class HostClusterSerializer(ResourceSerializer):
    spec = HostClusterSpec(source="*")
    status = HostClusterStatus(source="*", read_only=True)


class HostClusterViewSet(Creatable, ReconciledViewSet):
    model = HostCluster
    serializer_class = HostClusterSerializer
    filterset_class = LocatedFilter


class HostSpec(LocatedSpec):
    description = Text()
    hostClusterName = Reference(HostCluster, source="host_cluster")
    fqdn = Text(help_text="An IP address or a name.")
    sshPort = Number(source="ssh_port")
    sshUser = Text(source="ssh_user")
    sshCredential = Reference(CloudCredential, source="credential", help_text="A credential of the driver `ssh`.")
    hostKeyFingerprint = Text(source="host_key_fingerprint")
    internalAddress = Text(source="internal_address")
    port = Number(allow_null=True, help_text="The port of its management agent.")
    authorizerPort = Number(source="authorizer_port", allow_null=True)
    certificate = Text(help_text="In PEM: the certificate that `port` must present, or its CA's.")


class HostStatus(SiteStatus, ReconciledStatus):
    usedBy = Text(source="holder", help_text="CLUSTER/NODE.")
    hostKeyFingerprint = Text(source="pinned_fingerprint")
    facts = TextMap()


class HostSerializer(ResourceSerializer):
    spec = HostSpec(source="*")
    status = HostStatus(source="*", read_only=True)


class HostViewSet(Creatable, ReconciledViewSet):
    model = Host
    serializer_class = HostSerializer
    filterset_class = HostFilter
