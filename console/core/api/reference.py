"""The OpenAPI schema and the page that shows it. Neither is an operation in the schema, and both are public."""

from typing import Any

from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request

from .declared import check_query


class SchemaView(SpectacularAPIView):
    content_negotiation_class = DefaultContentNegotiation

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        check_query(request.query_params, {"format": {}})


class ReferenceView(SpectacularSwaggerSplitView):
    url = "/api/v1/schema/?format=json"
    template_name = "api_reference.html"
