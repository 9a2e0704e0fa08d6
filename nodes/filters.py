from typing import Any

import django_filters as filters
from django.db.models import QuerySet

from console.core.resource import selectors
from console.core.resource.filters import ORDERS, ResourceFilter, StableOrdering, validate_selector


class NodeFilter(ResourceFilter):
    nodeSelector = filters.CharFilter(
        method="by_node_labels",
        label="Kubernetes labels",
        max_length=2000,
        validators=[validate_selector],
        help_text="As labelSelector, for the labels that the node has in Kubernetes.",
    )
    ordering = StableOrdering(fields={**ORDERS, "cluster__name": "cluster", "address": "address"})

    def by_node_labels(self, rows: QuerySet[Any], _: str, selector: str) -> QuerySet[Any]:
        return rows.filter(selectors.parse(selector, "node_labels"))
