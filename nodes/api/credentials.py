from collections.abc import Callable
from typing import Any, cast

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.declared import check_query
from console.core.api.serializers import Object, ReconciledStatus, Reference, ResourceSerializer, TenantSpec, Text, Time
from console.core.api.views import Creatable, ReconciledViewSet
from console.core.models import Resource
from console.core.resource import writes
from console.core.values.nested import Trait
from console.core.values.problems import Invalid, Problem
from nodes.drivers.base import Driver
from nodes.models import CloudCredential, NodeDriver
from nodes.templates import checks, rotation

CHOSEN = OpenApiParameter("chosen", dict, style="form", explode=True, description="Each as a parameter of its own.")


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

    def _write(self, obj: Resource, wanted: Callable[[Resource], Any]) -> Any:
        """The provider is asked about a rotation before the tenant's lock is taken."""
        if not obj._state.adding:
            with writes.dry_run():
                edited = self.serializer.write(self.user, self.scope.get(self.kwargs["name"]), wanted)
            if refusal := rotation.refusal(cast(CloudCredential, edited)):
                raise Invalid(Problem("spec.config", refusal))
        return super()._write(obj, wanted)

    @extend_schema(request=None, responses={200: CloudCredentialSerializer})
    @action(detail=True, methods=["post"])
    def test(self, request: Request, **_: Any) -> Response:
        """Try the credential now. Its condition Ready has the result."""
        return Response(self.get_serializer(checks.test_credential(self.user, self.get_object())).data)

    @extend_schema(parameters=[CHOSEN], responses={200: dict})
    @action(detail=True)
    def choices(self, request: Request, **_: Any) -> Response:
        """What the provider offers for a template's settings. Give those chosen so far in the query, as `?region=`."""
        credential = self.get_object()
        driver = credential.driver.implementation
        picked = driver.config_schema.declared(Trait.PICKED) if isinstance(driver, Driver) else {}
        check_query(request.query_params, {name: {} for name in ("tenant", *picked)})
        return Response(checks.choices(self.user, credential, request.query_params.dict()))
