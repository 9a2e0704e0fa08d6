"""The API and the page that list attention items."""

from typing import Any

import django_filters as filters
from django.conf import settings
from django.db.models import Q, QuerySet
from rest_framework import serializers

from console.core.api.events import InvolvedObject
from console.core.api.serializers import API_VERSION, StrictSerializer, Text, Time
from console.core.api.views import RecordViewSet
from console.core.models import User
from console.core.pages.base import Page
from console.core.pages.reading import listing
from console.core.resource.filters import StableOrdering, without_labels

from .models import LIVE_TOPIC, AttentionItem, Severity


class AttentionFilter(filters.FilterSet):
    search = filters.CharFilter(method="by_text", max_length=253, help_text="Part of a title or a message.")
    labelSelector = without_labels("Attention items")
    phase = filters.ChoiceFilter(
        method="by_phase", choices=[("Open", "Open"), ("Cleared", "Cleared")], help_text="By default, Open."
    )
    severity = filters.ChoiceFilter(choices=Severity.choices)
    kind = filters.CharFilter(field_name="subject_kind", lookup_expr="iexact")
    name = filters.CharFilter(field_name="subject_name")
    tenant = filters.CharFilter(field_name="tenant__name")
    ordering = StableOrdering(fields={"raised_at": "creationTimestamp", "subject_name": "name", "severity": "severity"})

    def filter_queryset(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        rows = super().filter_queryset(rows)
        phase = self.form.cleaned_data.get("phase")
        if not phase:
            return rows.filter(cleared_at=None)
        if phase == "Cleared" and not self.form.cleaned_data.get("ordering"):
            return rows.order_by("-cleared_at", "pk")
        return rows

    def by_text(self, rows: QuerySet[Any], _: str, text: str) -> QuerySet[Any]:
        return rows.filter(Q(title__icontains=text) | Q(message__icontains=text))

    def by_phase(self, rows: QuerySet[Any], _: str, phase: str) -> QuerySet[Any]:
        return rows.filter(cleared_at__isnull=phase == "Open")


class Link(Text):
    def to_representation(self, path: str) -> str:
        return f"{settings.MOORAGE.url}{path}"


class AttentionMetadata(StrictSerializer):
    name = Text(source="uid")
    uid = Text()
    creationTimestamp = Time(source="raised_at")


class AttentionSpec(StrictSerializer):
    tenantID = Text(source="tenant.name", default="")
    involvedObject = InvolvedObject(source="*")
    severity = serializers.ChoiceField(Severity.values)
    reason = Text()
    title = Text()
    message = Text(help_text="The cause.")
    remedy = Text()
    remedyURL = Link(source="remedy_url")


class AttentionStatus(StrictSerializer):
    phase = Text(source="state", help_text="Open or Cleared.")
    raisedAt = Time(source="raised_at")
    clearedAt = Time(source="cleared_at")


class AttentionItemSerializer(StrictSerializer):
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


class AttentionPage(Page):
    template_name = "site/attention/list.html"

    def topics(self) -> list[str]:
        return [LIVE_TOPIC]

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        items = AttentionItem.objects.for_user(self.user).select_related("tenant")
        return super().get_context_data(
            shows_cleared=self.request.GET.get("phase") == "Cleared", **listing(self.request, AttentionFilter, items)
        )
