"""The APIs of what belongs to a tenant as a whole: its platform, service accounts and config maps."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    Reference,
    ResourceSerializer,
    Status,
    TenantSpec,
    Text,
    TextList,
    TextMap,
)
from console.core.api.views import Creatable
from console.core.models import Tenant
from console.core.resource import writes
from console.core.values.problems import Invalid, Problem
from tenancy.models import ConfigMap, Platform, Project, ServiceAccount


class PlatformSpec(TenantSpec):
    administrators = TextList(help_text="User names. At creation, the tenant's current administrators by default.")
    administratorGroups = TextList(source="administrator_groups", help_text="Groups of an identity provider.")
    auditors = TextList(help_text="User names. They see all of the tenant but its secrets, and change nothing.")
    auditorGroups = TextList(source="auditor_groups", help_text="Groups of an identity provider, as auditors.")
    requireTemplates = Flag(source="require_templates", help_text="Whether every new cluster comes from a template.")
    hostTerminal = Flag(source="host_terminal", help_text="Whether administrators can open a terminal on a host.")


class PlatformSerializer(ResourceSerializer):
    spec = PlatformSpec(source="*")
    status = Status(source="*", read_only=True)


class PlatformViewSet(Creatable):
    model = Platform
    serializer_class = PlatformSerializer

    @transaction.atomic
    def create(self, request: Request, **_: str) -> Response:
        """Create a platform. For a superuser, a `tenantID` that does not exist creates that tenant too."""
        spec: Any = dict(request.data).get("spec")
        name = spec.get("tenantID") if isinstance(spec, dict) else None
        if self.user.is_superuser and name and not Tenant.objects.filter(name=str(name)).exists():
            try:
                Tenant.validate_name(str(name))
            except ValidationError as error:
                raise Invalid(Problem("spec.tenantID", error.messages[0])) from None
            writes.save(self.user, Tenant(name=str(name)))
        return super().create(request)


class ServiceAccountSpec(TenantSpec):
    description = Text()
    enabled = Flag(source="is_enabled")
    projectName = Reference(Project, source="project", help_text="It then works only there. It cannot be changed.")
    role = Text(help_text="In that project: owner, member or viewer. By default, member.")


class ServiceAccountStatus(Status):
    userName = Text(source="user_name", help_text="Its name in lists of roles and in the audit trail.")


class ServiceAccountSerializer(ResourceSerializer):
    spec = ServiceAccountSpec(source="*")
    status = ServiceAccountStatus(source="*", read_only=True)


class ServiceAccountViewSet(Creatable):
    model = ServiceAccount
    serializer_class = ServiceAccountSerializer


class ConfigMapSpec(TenantSpec):
    unsupported = dict.fromkeys(("data", "binaryData"), "As in Kubernetes, this goes beside `spec`, not inside it.")


class ConfigMapSerializer(ResourceSerializer):
    spec = ConfigMapSpec(source="*")
    status = Status(source="*", read_only=True)

    def get_fields(self) -> dict[str, Any]:
        # Declared here, since a serializer has an attribute of its own called `data`.
        binary = TextMap(source="binary_data", help_text="Values in base64.")
        return {**super().get_fields(), "data": TextMap(), "binaryData": binary}


class ConfigMapViewSet(Creatable):
    model = ConfigMap
    serializer_class = ConfigMapSerializer
