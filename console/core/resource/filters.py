"""The query parameters of a list, in pages and API alike."""

from collections.abc import Iterable
from typing import Any

import django_filters as filters
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet

from console.core.values import phases
from console.core.values.problems import suggestion

from . import selectors

ORDERS = {"name": "name", "created_at": "creationTimestamp", "phase": "phase"}


def validate_selector(text: str) -> None:
    try:
        selectors.parse(text)
    except ValueError as error:
        raise ValidationError(str(error).replace("%", "%%")) from None


def validate_phase(text: str) -> None:
    """A misspelt one would seem to say that nothing is in that phase."""
    if text.lower() not in map(str.lower, phases.ALL):
        raise ValidationError(f"There is no such phase.{suggestion(text, phases.ALL)}")


def without_labels(things: str) -> filters.CharFilter:
    """Make a `labelSelector` filter that is always refused. An ignored one would seem to match everything."""

    def refuse(text: str) -> None:
        raise ValidationError(f"{things} have no labels.")

    return filters.CharFilter(validators=[refuse], help_text=f"{things} have no labels.")


def containing(text: str, columns: Iterable[str]) -> Q:
    return Q(*((f"{column}__icontains", text) for column in columns), _connector=Q.OR)


class StableOrdering(filters.OrderingFilter):
    """Breaks ties by the model's default ordering and the primary key, so that pages never overlap."""

    def filter(self, rows: QuerySet[Any], value: list[str]) -> QuerySet[Any]:
        chosen = [self.get_ordering_value(word) for word in value or () if word]
        return rows.order_by(*chosen, *rows.model._meta.ordering, "pk")


class ResourceFilter(filters.FilterSet):
    search = filters.CharFilter(
        method="by_text", max_length=253, help_text="Part of a name, description or external ID."
    )
    labelSelector = filters.CharFilter(
        method="by_labels", label="Labels", max_length=2000, validators=[validate_selector], help_text="As in kubectl."
    )
    phase = filters.CharFilter(method="by_phase", validators=[validate_phase])
    ordering = StableOrdering(fields=ORDERS)

    def by_text(self, rows: QuerySet[Any], _: str, text: str) -> QuerySet[Any]:
        searched = {"name", "display_name", "description", "external_id"}
        columns = searched & {field.name for field in rows.model._meta.fields}
        return rows.filter(containing(text, columns))

    def by_phase(self, rows: QuerySet[Any], _: str, phase: str) -> QuerySet[Any]:
        return rows.filter(rows.model.in_phase(phase))

    def by_labels(self, rows: QuerySet[Any], _: str, selector: str) -> QuerySet[Any]:
        return rows.filter(selectors.parse(selector))


class EventFilter(filters.FilterSet):
    search = filters.CharFilter(method="by_text", max_length=253, help_text="Part of a name, reason or message.")
    labelSelector = without_labels("Events")
    kind = filters.CharFilter(field_name="subject_kind", lookup_expr="iexact")
    name = filters.CharFilter(field_name="subject_name")
    tenant = filters.CharFilter(field_name="tenant__name")
    ordering = StableOrdering(fields={"id": "creationTimestamp", "subject_name": "name"})

    def by_text(self, rows: QuerySet[Any], _: str, text: str) -> QuerySet[Any]:
        columns = ("subject_name", "parent_name", "actor_name", "reason", "message")
        return rows.filter(containing(text, columns))


class ControlPlaneFilter(filters.FilterSet):
    search = filters.CharFilter(field_name="name", lookup_expr="icontains", max_length=253, help_text="Part of a name.")
    labelSelector = without_labels("Replicas")
    ordering = StableOrdering(fields={"name": "name", "created_at": "creationTimestamp"})
