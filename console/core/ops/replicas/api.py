from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import PermissionDenied

from console.core.api.serializers import API_VERSION, Number, StrictSerializer, Text, Time
from console.core.api.views import RecordViewSet
from console.core.models import ControlPlane, User
from console.core.resource.filters import ControlPlaneFilter

ONLY_SUPERUSERS = "Only a superuser can see the console's own processes."


class ControlPlaneMetadata(StrictSerializer):
    name = Text()
    uid = Text()
    creationTimestamp = Time(source="created_at")


class ControlPlaneSpec(StrictSerializer):
    fqdn = Text()
    port = Number(allow_null=True, help_text="Null for a process that listens nowhere.")
    location = Text()
    tags = serializers.SerializerMethodField()

    def get_tags(self, replica: ControlPlane) -> dict[str, str]:
        return {"process": replica.process, "pid": str(replica.pid)}


class ControlPlaneStatus(StrictSerializer):
    phase = Text(source="state", help_text="Leader or Active.")
    version = Text(help_text="Of Moorage.")
    statuses = serializers.SerializerMethodField()

    def get_statuses(self, replica: ControlPlane) -> dict[str, str]:
        return {"State": replica.state}


class ControlPlaneSerializer(StrictSerializer):
    apiVersion = Text(default=API_VERSION)
    kind = Text(default="ControlPlane")
    metadata = ControlPlaneMetadata(source="*")
    spec = ControlPlaneSpec(source="*")
    status = ControlPlaneStatus(source="*")


class ControlPlaneViewSet(RecordViewSet):
    """The console's running processes. For superusers."""

    model = ControlPlane
    serializer_class = ControlPlaneSerializer
    filterset_class = ControlPlaneFilter
    lookup_field = "name"

    def rows_for(self, user: User) -> Any:
        if not user.is_superuser:
            raise PermissionDenied(ONLY_SUPERUSERS)
        return ControlPlane.objects.for_user(user)
