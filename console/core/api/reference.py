"""The OpenAPI schema and the page that shows it. Neither is an operation in the schema, and both are public."""

import threading
from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request

from .declared import check_query

#: Cached by media type, since a schema takes seconds to generate and anyone may request it.
_schemas: dict[str, tuple[bytes, dict[str, str]]] = {}
_lock = threading.Lock()


class SchemaView(SpectacularAPIView):
    content_negotiation_class = DefaultContentNegotiation

    @extend_schema(exclude=True)
    def get(self, request: Request, *args: Any, **kwargs: Any) -> HttpResponse:
        check_query(request.query_params, {"format": {}})
        media_type = request.accepted_renderer.media_type
        with _lock:
            if media_type not in _schemas:
                response = self.finalize_response(request, super().get(request, *args, **kwargs)).render()
                _schemas[media_type] = response.content, dict(response.headers)
        content, headers = _schemas[media_type]
        return HttpResponse(content, headers=headers)


class ReferenceView(SpectacularSwaggerSplitView):
    url = "/api/v1/schema/?format=json"
    template_name = "api_reference.html"
