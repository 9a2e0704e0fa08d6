from typing import Any

from django.conf import settings
from rest_framework import serializers

from console.core.api.events import InvolvedObject
from console.core.api.records import RecordViewSet
from console.core.api.serializers import API_VERSION, Part, Text, Time
from console.core.models import User

from .filters import AttentionFilter
from .models import AttentionItem, Severity


class Link(Text):
    def to_representation(self, path: str) -> str:
        return f"{settings.MOORAGE.url}{path}"


class AttentionMetadata(Part):
    name = Text(source="uid")
    uid = Text()
    creationTimestamp = Time(source="raised_at")


class AttentionSpec(Part):
    tenantID = Text(source="tenant.name", default="")
    involvedObject = InvolvedObject(source="*")
    severity = serializers.ChoiceField(Severity.values)
    reason = Text()
    title = Text()
    message = Text(help_text="The cause.")
    remedy = Text()
    remedyURL = Link(source="remedy_url")


class AttentionStatus(Part):
    phase = Text(source="state", help_text="Open or Cleared.")
    raisedAt = Time(source="raised_at")
    clearedAt = Time(source="cleared_at")


class AttentionItemSerializer(Part):
    apiVersion = Text(default=API_VERSION)
    kind = Text(default="AttentionItem")
    metadata = AttentionMetadata(source="*")
    spec = AttentionSpec(source="*")
    status = AttentionStatus(source="*")


class AttentionViewSet(RecordViewSet):
    """Lists what needs attention, worst first."""

    model = AttentionItem
    serializer_class = AttentionItemSerializer
    filterset_class = AttentionFilter

    def rows_for(self, user: User) -> Any:
        return AttentionItem.objects.for_user(user).select_related("tenant")

    def filter_queryset(self, queryset: Any) -> Any:
        """Filters only the list, so that a cleared item is still found at its URL."""
        return queryset if self.detail else super().filter_queryset(queryset)
