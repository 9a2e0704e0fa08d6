from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    Object,
    ReconciledStatus,
    Reference,
    ResourceSerializer,
    TenantSpec,
    Text,
    TextList,
    TextMap,
    Time,
)
from console.core.api.views import Creatable, ReconciledViewSet
from nodes.models import CloudCredential, NodeDriver, NodeTemplate
from nodes.templates import checks


class NodeTemplateSpec(TenantSpec):
    displayName = Text(source="display_name")
    description = Text()
    driver = Reference(NodeDriver)
    cloudCredentialName = Reference(CloudCredential, source="credential")
    config = Object(help_text="The settings that the driver declares. Its secrets are write-only.")
    authCertificateAuthority = Text(source="auth_certificate_authority")
    authKey = Text(source="auth_key", write_only=True)
    engineInstallURL = Text(source="engine_install_url")
    dockerVersion = Text(source="docker_version")
    engineOpt = TextMap(source="engine_opt")
    engineEnv = TextMap(source="engine_env")
    engineLabel = TextMap(source="engine_label")
    engineStorageDriver = Text(source="engine_storage_driver")
    engineRegistryMirror = TextList(source="engine_registry_mirror")
    engineInsecureRegistry = TextList(source="engine_insecure_registry")
    useInternalIpAddress = Flag(source="use_internal_ip_address")


class NodeTemplateStatus(ReconciledStatus):
    lastChecked = Time(source="checked_at")
    orphans = TextList(allow_null=True, help_text="Machines with Moorage's tag and no node. Null if not known.")


class NodeTemplateSerializer(ResourceSerializer):
    spec = NodeTemplateSpec(source="*")
    status = NodeTemplateStatus(source="*", read_only=True)


class NodeTemplateViewSet(Creatable, ReconciledViewSet):
    model = NodeTemplate
    serializer_class = NodeTemplateSerializer

    @extend_schema(request=None, responses={202: NodeTemplateSerializer})
    @action(detail=True, methods=["post"])
    def sweep(self, request: Request, **_: Any) -> Response:
        """Ask the provider about the settings again, and look for machines with no node."""
        return self.accepted(checks.check_again(self.user, self.get_object()))
