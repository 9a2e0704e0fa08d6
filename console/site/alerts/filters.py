from typing import Any

import django_filters as filters
from django.db.models import Q, QuerySet

from console.core.resource.filters import StableOrdering, without_labels

from .models import Severity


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
