from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.exceptions import APIException
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import ResourceSerializer, StrictSerializer, Text, TextList
from console.core.outcomes import Retry
from tenancy.models import ChartGroup, ImageNamespace
from tenancy.registry import contents

from .base import FinalizedSpec, LockableStatus, LockableViewSet


class RegistrySpaceSpec(FinalizedSpec):
    name = Text(read_only=True, help_text="The same as `metadata.name`. At creation, either one is enough.")
    displayName = Text(source="display_name")


class RegistrySpaceStatus(LockableStatus):
    path = Text(source="full_path", help_text="The prefix of its repositories. Empty if there is no registry.")


class RegistrySpaceSerializer(ResourceSerializer):
    spec = RegistrySpaceSpec(source="*")
    status = RegistrySpaceStatus(source="*", read_only=True)

    def assign(self, obj: Any) -> None:
        super().assign(obj)
        spec_name = str((self.initial_data.get("spec") or {}).get("name") or "").strip()
        obj.name = obj.name or spec_name
        if spec_name not in ("", obj.name):
            raise serializers.ValidationError({"spec.name": ["This must be the same as metadata.name."]})


class Repository(StrictSerializer):
    name = Text()
    path = Text()
    tags = TextList(help_text="For a chart, its versions. The highest comes first.")


class Repositories(StrictSerializer):
    items = Repository(many=True)
    message = Text(help_text="Says why nothing can be listed.")


class RegistryDown(APIException):
    status_code = 503


class RegistrySpaceViewSet(LockableViewSet):
    serializer_class = RegistrySpaceSerializer

    @extend_schema(responses=Repositories)
    @action(detail=True)
    def repositories(self, request: Request, **_: str) -> Response:
        """List the repositories and their tags, live from the registry."""
        try:
            return Response(Repositories(contents.fetch(self.get_object())).data)
        except Retry as failure:
            raise RegistryDown(failure.message) from None


class ImageNamespaceViewSet(RegistrySpaceViewSet):
    model = ImageNamespace


class ChartGroupViewSet(RegistrySpaceViewSet):
    model = ChartGroup
