"""The API of the console's scheduled backups."""

from typing import Any

import django_filters as filters
from rest_framework.exceptions import PermissionDenied

from console.core.api.events import EventMetadata
from console.core.api.serializers import API_VERSION, Number, StrictSerializer, Text, Time
from console.core.api.views import RecordViewSet
from console.core.models import ConsoleBackup, User
from console.core.resource.filters import StableOrdering, without_labels


class ConsoleBackupStatus(StrictSerializer):
    phase = Text(source="state", help_text="Saving, Ready or Failed.")
    file = Text(source="name", help_text="It is below console-backups/ in its location.")
    location = Text(help_text="disk, or a bucket and prefix.")
    size = Number()
    rowCount = Number(source="row_count", help_text="How many rows its verification read back.")
    verifiedAt = Time(source="verified_at")
    failure = Text()


class ConsoleBackupSerializer(StrictSerializer):
    apiVersion = Text(default=API_VERSION)
    kind = Text(default="ConsoleBackup")
    metadata = EventMetadata(source="*")
    status = ConsoleBackupStatus(source="*")


class ConsoleBackupFilter(filters.FilterSet):
    search = filters.CharFilter(field_name="name", lookup_expr="icontains", help_text="Part of a name.")
    labelSelector = without_labels("Backups")
    ordering = StableOrdering(fields={"name": "name", "created_at": "creationTimestamp"})


class ConsoleBackupViewSet(RecordViewSet):
    """The console's scheduled backups of itself, newest first. For superusers."""

    model = ConsoleBackup
    serializer_class = ConsoleBackupSerializer
    filterset_class = ConsoleBackupFilter

    def rows_for(self, user: User) -> Any:
        if not user.is_superuser:
            raise PermissionDenied("Only a superuser can see the console's own backups.")
        return ConsoleBackup.objects.for_user(user)
