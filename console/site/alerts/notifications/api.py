from typing import Any

from drf_spectacular.utils import extend_schema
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
    Time,
)
from console.core.api.views import Creatable, ReconciledViewSet

from . import delivery
from .models import NotificationChannel


class Smtp(StrictSerializer):
    host = Text(source="smtp_host")
    port = Number(source="smtp_port", allow_null=True, help_text="By default 587, 465 or 25, as security says.")
    security = Text(source="smtp_security", help_text="starttls (the default), tls or none.")
    username = Text(source="smtp_user")
    password = Text(source="smtp_password", write_only=True, trim_whitespace=False)


class NotificationChannelSpec(TenantSpec):
    type = Text(help_text="webhook (the default), slack or email.")
    description = Text()
    enabled = Flag()
    minimumSeverity = Text(source="least_severity", help_text="warning (the default) or critical.")
    allTenants = Flag(source="all_tenants", help_text="For a superuser: send the items of every tenant.")
    url = Text(source="webhook_url", write_only=True)
    signingSecret = Text(source="signing_secret", write_only=True, help_text="whsec_ and base64, or any text.")
    recipients = TextList()
    sender = Text()
    smtp = Smtp(source="*")


class NotificationChannelStatus(ReconciledStatus):
    destination = Text()
    lastSent = Time(source="last_sent_at")


class NotificationChannelSerializer(ResourceSerializer):
    spec = NotificationChannelSpec(source="*")
    status = NotificationChannelStatus(source="*", read_only=True)

    def assign(self, obj: Any) -> None:
        super().assign(obj)
        obj.password_was_given = bool(self.validated_data.get("smtp_password"))


class NotificationChannelViewSet(Creatable, ReconciledViewSet):
    model = NotificationChannel
    serializer_class = NotificationChannelSerializer

    @extend_schema(request=None, responses={200: NotificationChannelSerializer})
    @action(detail=True, methods=["post"])
    def test(self, request: Request, **_: Any) -> Response:
        """Send a test message now. The condition Delivered has the result."""
        return Response(self.get_serializer(delivery.send_test(self.user, self.get_object())).data)
