"""The API routes that apply a file and export objects."""

from typing import Any, cast

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.core.api.declared import flag
from console.core.api.serializers import StrictSerializer
from console.core.http.attachments import attachment
from console.core.models import Resource, User
from console.core.resource.lookup import Scope

from . import export
from .answer import ApplyOptions, ApplyResult, answer_of
from .batch import apply
from .documents import Options
from .readers import detect

YAML = "application/yaml"


class ApplyView(APIView):
    options_class: type[StrictSerializer] = ApplyOptions
    reader = staticmethod(detect.read)
    max_bytes = detect.MAX_BYTES

    @extend_schema(
        tags=["apply"],
        parameters=[ApplyOptions],
        request={YAML: str, "application/json": str},
        responses=ApplyResult,
    )
    def post(self, request: Request) -> Response:
        """Apply manifests, a cluster.yml or a kubeconfig, all or nothing. The body is the file, of any content type."""
        given = self.options_class(data=request.query_params.dict())
        given.is_valid(raise_exception=True)
        content = request.stream.read(self.max_bytes + 1) if request.stream else b""
        options = Options(**given.validated_data)
        result = apply(cast(User, request.user), content, options, read=self.reader)
        error_status = 413 if len(content) > self.max_bytes else result.status
        answer = answer_of(result, with_diff=options.with_diff)
        return Response(answer, status=error_status if result.report.errors else 200)


class ExportView(APIView):
    model: Any = None  # given by the route

    @extend_schema(
        parameters=[OpenApiParameter("parts", bool, description="Include its parts. True by default for a tenant.")],
        responses={(200, YAML): OpenApiTypes.ANY},
    )
    def get(self, request: Request, **path: str) -> HttpResponse:
        """Export the object as YAML that can be applied again, without status or secrets."""
        return download(request, self.model, path)


def download(request: Any, model: type[Resource], path: dict[str, str]) -> HttpResponse:
    obj = Scope.of(request, model, path).get(path["name"])
    with_parts = flag(request.GET, "parts", default=model.plural == "tenants")
    text = export.to_yaml(export.with_parts(request.user, obj) if with_parts else [obj])
    return attachment(f"{obj.name}.yaml", text, f"{YAML}; charset=utf-8")
