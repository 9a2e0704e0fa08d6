"""The API routes that apply a file and export objects."""

from dataclasses import asdict
from typing import Any, cast

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.core.api.declared import flag
from console.core.api.errors import FieldErrorSerializer, body_of
from console.core.api.serializers import AnyObject, Flag, StrictSerializer, Text
from console.core.http.attachments import attachment
from console.core.models import Resource, User
from console.core.resource.lookup import Scope
from console.core.values.problems import Invalid

from . import export
from .batch import apply
from .documents import Options
from .readers import detect

YAML = "application/yaml"


class ApplyOptions(StrictSerializer):
    dryRun = Flag(source="dry_run", help_text="Report what would happen, but change nothing.")
    tenant = Text(help_text="For a superuser: the tenant to work in.")
    name = Text(help_text="For a cluster.yml or a kubeconfig: the cluster's name.")
    kubernetesVersion = Text(source="kubernetes_version", help_text="For a cluster.yml: overrides its version.")
    sshCredential = Text(source="ssh_credential", help_text="For a cluster.yml: the stored SSH key for its hosts.")

    def get_fields(self) -> dict[str, Any]:
        # Declared here, since a serializer has an attribute of its own called `context`.
        return {**super().get_fields(), "context": Text(help_text="For a kubeconfig: the context to import.")}


class AppliedObject(StrictSerializer):
    action = serializers.ChoiceField(["create", "update", "unchanged"])
    object = AnyObject()


class ApplyResult(StrictSerializer):
    items = AppliedObject(many=True)
    warnings = FieldErrorSerializer(many=True)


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
        options = self.options_class(data=request.query_params.dict())
        options.is_valid(raise_exception=True)
        content = request.stream.read(self.max_bytes + 1) if request.stream else b""
        result = apply(cast(User, request.user), content, Options(**options.validated_data), read=self.reader)
        warnings = [asdict(warning) for warning in result.report.warnings]
        if result.report.errors:
            status = 413 if len(content) > self.max_bytes else result.status
            return Response({**body_of(Invalid(*result.report.errors)), "warnings": warnings}, status=status)
        items = [{"action": item.action, "object": item.after} for item in result.items]
        return Response({"items": items, "warnings": warnings})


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
