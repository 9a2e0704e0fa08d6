"""The API of etcd clusters and their snapshots."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    Number,
    ReconciledStatus,
    ResourceSerializer,
    StrictSerializer,
    TenantSpec,
    Text,
    TextList,
    TextMap,
    Time,
)
from console.core.api.views import Creatable, ReconciledViewSet
from nodes.engine.snapshots import actions
from nodes.models import EtcdCluster, Snapshot

from .clusters import ClusterSerializer


class EtcdClusterSpec(TenantSpec):
    cacertificate = Text(
        source="ca_certificate",
        trim_whitespace=False,
        help_text="etcd's CA, in PEM. It can be set until the build starts.",
    )
    cakey = Text(source="ca_key", write_only=True, trim_whitespace=False)


class EtcdMember(StrictSerializer):
    id = Text()
    name = Text()
    address = Text()
    learner = Flag(source="is_learner")
    healthy = Flag(source="is_healthy")
    version = Text()
    dbSize = Number(source="size")
    dbSizeInUse = Number(source="size_in_use")


class EtcdClusterStatus(ReconciledStatus):
    members = EtcdMember(source="last_members.all", many=True)
    leader = Text(source="last_members.leader", allow_null=True)
    dbSize = Number(source="size", help_text="The largest member's, in bytes.")
    alarms = TextList()
    statuses = TextMap(help_text="By member: Leader, Follower, Learner or Down.")
    lastChecked = Time(source="checked_at")


class EtcdClusterSerializer(ResourceSerializer):
    spec = EtcdClusterSpec(source="*")
    status = EtcdClusterStatus(source="*", read_only=True)


class EtcdClusterViewSet(Creatable, ReconciledViewSet):
    model = EtcdCluster
    serializer_class = EtcdClusterSerializer


class SnapshotSpec(TenantSpec):
    description = Text()


class SnapshotStatus(ReconciledStatus):
    scheduled = Flag()
    takenAt = Time(source="taken_at")
    location = Text()
    file = Text(source="file_name")
    size = Number(help_text="The file's size in bytes.")
    kubernetesVersion = Text(source="kubernetes_version")
    objectCount = Number(source="object_count")
    counts = serializers.DictField(child=Number(), help_text="By resource.")


class SnapshotSerializer(ResourceSerializer):
    spec = SnapshotSpec(source="*")
    status = SnapshotStatus(source="*", read_only=True)


class RestoreInput(StrictSerializer):
    lostNodes = TextList(help_text="The etcd and control-plane nodes that are lost. The restore deletes them.")


class SnapshotViewSet(Creatable, ReconciledViewSet):
    model = Snapshot
    serializer_class = SnapshotSerializer

    @extend_schema(request=RestoreInput, responses={202: ClusterSerializer})
    @action(detail=True, methods=["post"])
    def restore(self, request: Request, **_: str) -> Response:
        """Restore the cluster from this snapshot. The cluster's condition Restored shows the progress."""
        lost = self.read(RestoreInput).get("lostNodes", [])
        return Response(ClusterSerializer(actions.restore(self.user, self.get_object(), lost)).data, status=202)
