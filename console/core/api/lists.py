"""Pagination and filtering of the API's lists."""

from typing import Any

from django.http import QueryDict
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework.pagination import LimitOffsetPagination
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.values.problems import Invalid, Problem
from console.core.watch import journal

MAX_OFFSET = 999_999_999


def whole_number(query: QueryDict, name: str, minimum: int, maximum: int) -> int | None:
    text = str(query.get(name, ""))
    if text and not (text.isdecimal() and len(text) < 10 and minimum <= int(text) <= maximum):
        raise Invalid(Problem(name, f"Enter a whole number from {minimum} to {maximum:,}."))
    return int(text) if text else None


class ItemsPagination(LimitOffsetPagination):
    default_limit = 100
    max_limit = 1000

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        whole_number(request.query_params, "limit", 1, self.max_limit)
        whole_number(request.query_params, "offset", 0, MAX_OFFSET)
        return super().paginate_queryset(queryset, request, view)

    def get_paginated_response(self, data: Any) -> Response:
        page = super().get_paginated_response(data).data
        page["items"] = page.pop("results")
        return Response(page)

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        page = super().get_paginated_response_schema(schema)
        page["properties"]["items"] = page["properties"].pop("results")
        page["properties"]["next"] = page["properties"]["previous"] = {"type": ["string", "null"], "format": "uri"}
        return {**page, "required": ["count", "next", "previous", "items"]}


class ResourcePagination(ItemsPagination):
    """Adds the cursor from which the list can be watched. Use it inside `journal.read_consistently`."""

    def get_count(self, queryset: Any) -> int:
        count, self.cursor, _ = journal.survey(queryset)
        return count

    def get_paginated_response(self, data: Any) -> Response:
        return Response(
            {"metadata": {"resourceVersion": str(self.cursor)}, **super().get_paginated_response(data).data}
        )

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        page = super().get_paginated_response_schema(schema)
        page["properties"]["metadata"] = {"$ref": "#/components/schemas/ListMetadata"}
        return {**page, "required": [*page["required"], "metadata"]}


class ListFilter(DjangoFilterBackend):
    def get_filterset_class(self, view: Any, queryset: object = None) -> Any:
        return view.filterset_class
