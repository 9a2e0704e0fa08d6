from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    Number,
    Part,
    ReconciledStatus,
    ResourceSerializer,
    TenantSpec,
    Text,
    TextList,
    Time,
)
from console.core.api.views import Creatable, ReconciledViewSet
from nodes.engine.snapshots import actions
from nodes.models import Snapshot

from .clusters import ClusterSerializer


class SnapshotSpec(TenantSpec):
    description = Text()


class SnapshotStatus(ReconciledStatus):
    scheduled = Flag()
    takenAt = Time(source="taken_at")
    location = Text()
    file = Text(source="file_name")
    size = Number(help_text="Of the file, in bytes.")
    kubernetesVersion = Text(source="kubernetes_version")
    objectCount = Number(source="object_count")
    counts = serializers.DictField(child=Number(), help_text="By resource.")


class SnapshotSerializer(ResourceSerializer):
    spec = SnapshotSpec(source="*")
    status = SnapshotStatus(source="*", read_only=True)


class RestoreInput(Part):
    lostNodes = TextList(help_text="The etcd and control-plane nodes to give up. They are deleted.")


class SnapshotViewSet(Creatable, ReconciledViewSet):
    model = Snapshot
    serializer_class = SnapshotSerializer

    @extend_schema(request=RestoreInput, responses={202: ClusterSerializer})
    @action(detail=True, methods=["post"])
    def restore(self, request: Request, **_: str) -> Response:
        """Take the cluster back to this snapshot. Its condition Restored says how that goes."""
        lost = self.read(RestoreInput).get("lostNodes", [])
        return Response(ClusterSerializer(actions.restore(self.user, self.get_object(), lost)).data, status=202)
