"""The query parameters of the audit trail, in its page, its API and its exports."""

from ipaddress import ip_network
from typing import Any

import django_filters as filters
from django.core.exceptions import ValidationError
from django.db.models import QuerySet, TextField
from django.db.models.functions import Cast

from console.core.resource.filters import StableOrdering, containing, without_labels

TIME_ERRORS = {"invalid": "Enter a date or a time, such as 2030-01-31 or 2030-01-31T09:00:00Z."}


def _validate_network(text: str) -> None:
    try:
        ip_network(text, strict=False)
    except ValueError:
        raise ValidationError("Enter an address or a range, such as 192.0.2.7 or 192.0.2.0/24.") from None


class AuditFilter(filters.FilterSet):
    search = filters.CharFilter(method="by_text", max_length=253, help_text="Part of a name, message or change.")
    labelSelector = without_labels("Audit entries")
    user = filters.CharFilter(field_name="user_name", lookup_expr="iexact")
    token = filters.CharFilter(field_name="token_name")
    action = filters.CharFilter(lookup_expr="iexact")
    kind = filters.CharFilter(field_name="subject_kind", lookup_expr="iexact")
    name = filters.CharFilter(field_name="subject_name")
    tenant = filters.CharFilter(field_name="tenant_name")
    channel = filters.CharFilter(lookup_expr="iexact")
    address = filters.CharFilter(method="by_network", validators=[_validate_network], help_text="Or a range.")
    since = filters.IsoDateTimeFilter(field_name="created_at", lookup_expr="gte", error_messages=TIME_ERRORS)
    before = filters.IsoDateTimeFilter(field_name="created_at", lookup_expr="lt", error_messages=TIME_ERRORS)
    ordering = StableOrdering(fields={"id": "creationTimestamp"})

    def by_text(self, rows: QuerySet[Any], _: str, text: str) -> QuerySet[Any]:
        columns = ("subject_name", "parent_name", "user_name", "action", "message", "changes_text")
        return rows.alias(changes_text=Cast("changes", TextField())).filter(containing(text, columns))

    def by_network(self, rows: QuerySet[Any], _: str, text: str) -> QuerySet[Any]:
        network = ip_network(text.partition("%")[0], strict=False)
        return rows.filter(address__range=(str(network[0]), str(network[-1])))
