from typing import Any

import django_filters as filters
from django.db.models import QuerySet

from console.core.resource import selectors
from console.core.resource.filters import ORDERS, ResourceFilter, StableOrdering, validate_selector


class TaggedFilter(ResourceFilter):
    tagSelector = filters.CharFilter(
        method="by_tags",
        label="Tags",
        max_length=2000,
        validators=[validate_selector],
        help_text="As labelSelector, for its own tags.",
    )

    def by_tags(self, rows: QuerySet[Any], _: str, selector: str) -> QuerySet[Any]:
        return rows.filter(selectors.parse(selector, "tags"))


class LocatedFilter(TaggedFilter):
    location = filters.CharFilter(field_name="location__name", max_length=253)
    ordering = StableOrdering(fields={**ORDERS, "location__name": "location"})


class HostFilter(LocatedFilter):
    hostCluster = filters.CharFilter(field_name="host_cluster__name", max_length=253)
    ordering = StableOrdering(fields={**ORDERS, "location__name": "location", "fqdn": "address"})

    def by_text(self, rows: QuerySet[Any], name: str, text: str) -> QuerySet[Any]:
        return super().by_text(rows, name, text) | rows.filter(fqdn__icontains=text)
