from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import Object, ReconciledStatus, Reference, ResourceSerializer, TenantSpec, Text, Time
from console.core.api.views import Creatable, ReconciledViewSet

from .. import checks
from ..models import CloudCredential, NodeDriver


class CloudCredentialSpec(TenantSpec):
    description = Text()
    driver = Reference(NodeDriver)
    config = Object(help_text="What the driver declares. Secrets are write-only, and giving one replaces them all.")


class CloudCredentialStatus(ReconciledStatus):
    lastChecked = Time(source="checked_at")


class CloudCredentialSerializer(ResourceSerializer):
    spec = CloudCredentialSpec(source="*")
    status = CloudCredentialStatus(source="*", read_only=True)


class CloudCredentialViewSet(Creatable, ReconciledViewSet):
    model = CloudCredential
    serializer_class = CloudCredentialSerializer

    @extend_schema(request=None, responses={200: CloudCredentialSerializer})
    @action(detail=True, methods=["post"])
    def test(self, request: Request, **_: Any) -> Response:
        """Try the credential now. Its condition Ready has the result."""
        return Response(self.get_serializer(checks.test_credential(self.user, self.get_object())).data)

    @extend_schema(responses={200: dict})
    @action(detail=True)
    def choices(self, request: Request, **_: Any) -> Response:
        """What the provider offers for a template's settings. Give those chosen so far in the query, as `?region=`."""
        return Response(checks.choices(self.user, self.get_object(), request.query_params.dict()))
