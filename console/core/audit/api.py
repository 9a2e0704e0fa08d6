from typing import Any, cast

from django.http import StreamingHttpResponse
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request

from console.core.api.events import EventMetadata, InvolvedObject
from console.core.api.serializers import API_VERSION, Flag, StrictSerializer, Text
from console.core.api.views import RecordViewSet
from console.core.models import AuditEntry, User

from . import export
from .filters import AuditFilter


class AuditedChange(StrictSerializer):
    field = Text()
    old = serializers.JSONField()
    new = serializers.JSONField()
    secret = Flag(help_text="The value changed, and is not recorded.")


class AuditEntrySpec(StrictSerializer):
    tenantID = Text(source="tenant_name")
    userName = Text(source="user_name", help_text="Empty for Moorage itself, a command, or someone not signed in.")
    tokenName = Text(source="token_name")
    channel = Text(help_text="Such as page, admin, api, sso, command or moorage.")
    address = Text(allow_null=True)
    action = Text()
    involvedObject = InvolvedObject(source="*")
    message = Text()
    changes = AuditedChange(many=True)


class AuditEntrySerializer(StrictSerializer):
    apiVersion = Text(default=API_VERSION)
    kind = Text(default="AuditEntry")
    metadata = EventMetadata(source="*")
    spec = AuditEntrySpec(source="*")


class AuditViewSet(RecordViewSet):
    """Who did what, newest first. For administrators."""

    model = AuditEntry
    serializer_class = AuditEntrySerializer
    filterset_class = AuditFilter

    def rows_for(self, user: User) -> Any:
        if not user.sees_whole_tenant:
            raise PermissionDenied("Only an administrator or an auditor can read the audit trail.")
        return AuditEntry.objects.for_user(user)

    @extend_schema(
        filters=True,
        parameters=[OpenApiParameter("extension", str, OpenApiParameter.PATH, enum=list(export.FORMATS))],
        responses={(200, "text/csv"): str, (200, "application/x-ndjson"): str},
    )
    @action(detail=False, url_path=r"export/(?P<extension>\w+)")
    def export(self, request: Request, extension: str) -> StreamingHttpResponse:
        """All that matches, oldest first, as CSV or as JSON lines."""
        return export.download(cast(User, request.user), self.filter_queryset(self.get_queryset()), extension)
