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
)
from console.core.api.views import Creatable, ReconciledViewSet

from ..models import CloudCredential, NodeDriver, NodeTemplate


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


class NodeTemplateSerializer(ResourceSerializer):
    spec = NodeTemplateSpec(source="*")
    status = ReconciledStatus(source="*", read_only=True)


class NodeTemplateViewSet(Creatable, ReconciledViewSet):
    model = NodeTemplate
    serializer_class = NodeTemplateSerializer
