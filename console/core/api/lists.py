"""Pagination and filtering of the API's lists."""

from typing import Any

from django_filters.rest_framework import DjangoFilterBackend
from rest_framework.pagination import LimitOffsetPagination
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.values.problems import Invalid, Problem

MAX_OFFSET = 999_999_999


class ItemsPagination(LimitOffsetPagination):
    default_limit = 100
    max_limit = 1000

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> Any:
        for name, minimum, maximum in (("limit", 1, self.max_limit), ("offset", 0, MAX_OFFSET)):
            text = request.query_params.get(name, "")
            if text and not (text.isdecimal() and len(text) < 10 and minimum <= int(text) <= maximum):
                raise Invalid(Problem(name, f"Enter a whole number from {minimum} to {maximum:,}."))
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


class ListFilter(DjangoFilterBackend):
    def get_filterset_class(self, view: Any, queryset: object = None) -> Any:
        return view.filterset_class
