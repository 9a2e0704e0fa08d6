from rest_framework import serializers

from console.core.api.serializers import (
    Number,
    ReconciledStatus,
    Reference,
    ResourceSerializer,
    Status,
    Text,
    TextList,
    TextMap,
)
from console.core.api.views import Creatable, ReconciledViewSet
from nodes.models import CloudCredential

from . import filters
from .models import Group, Host, HostCluster, Location
from .shapes import LocatedSpec, TaggedSpec, Versioned


class SiteStatus(Versioned, Status):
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
    filterset_class = filters.TaggedFilter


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
    filterset_class = filters.LocatedFilter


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
    filterset_class = filters.LocatedFilter


class HostSpec(LocatedSpec):
    description = Text()
    hostClusterName = Reference(HostCluster, source="host_cluster")
    fqdn = Text(help_text="An IP address or a name.")
    sshPort = Number(source="ssh_port")
    sshUser = Text(source="ssh_user")
    sshCredential = Reference(CloudCredential, source="credential", help_text="A credential of the driver `ssh`.")
    hostKeyFingerprint = Text(source="host_key_fingerprint")
    internalAddress = Text(source="internal_address")
    port = Number(allow_null=True, help_text="Of its management agent.")
    authorizerPort = Number(source="authorizer_port", allow_null=True)
    certificate = Text(help_text="PEM: the one that `port` must show, or its authority's.")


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
    filterset_class = filters.HostFilter
