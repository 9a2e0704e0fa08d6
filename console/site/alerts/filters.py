from typing import Any

import django_filters as filters
from django.db.models import Q, QuerySet

from console.core.resource.filters import StableOrdering, without_labels

from .models import Severity


class AttentionFilter(filters.FilterSet):
    search = filters.CharFilter(method="by_text", max_length=253, help_text="Part of a title or a message.")
    labelSelector = without_labels("Attention items")
    phase = filters.ChoiceFilter(
        method="by_phase", choices=[(word, word) for word in ("Open", "Cleared")], help_text="By default, Open."
    )
    severity = filters.ChoiceFilter(choices=Severity.choices)
    kind = filters.CharFilter(field_name="subject_kind", lookup_expr="iexact")
    name = filters.CharFilter(field_name="subject_name")
    tenant = filters.CharFilter(field_name="tenant__name")
    ordering = StableOrdering(fields={"raised_at": "creationTimestamp", "subject_name": "name", "severity": "severity"})

    def filter_queryset(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        chosen = self.form.cleaned_data
        rows = super().filter_queryset(rows)
        if not chosen.get("phase"):
            return self.by_phase(rows, "phase", "Open")
        return (
            rows.order_by("-cleared_at", "pk") if chosen["phase"] == "Cleared" and not chosen.get("ordering") else rows
        )

    def by_text(self, rows: QuerySet[Any], _: str, text: str) -> QuerySet[Any]:
        return rows.filter(Q(title__icontains=text) | Q(message__icontains=text))

    def by_phase(self, rows: QuerySet[Any], _: str, phase: str) -> QuerySet[Any]:
        return rows.filter(cleared_at__isnull=phase == "Open")
