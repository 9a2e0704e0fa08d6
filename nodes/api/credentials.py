from console.core.api.serializers import Object, ReconciledStatus, Reference, ResourceSerializer, TenantSpec, Text
from console.core.api.views import Creatable, ReconciledViewSet

from ..models import CloudCredential, NodeDriver


class CloudCredentialSpec(TenantSpec):
    description = Text()
    driver = Reference(NodeDriver)
    config = Object(help_text="What the driver declares. Secrets are write-only, and giving one replaces them all.")


class CloudCredentialSerializer(ResourceSerializer):
    spec = CloudCredentialSpec(source="*")
    status = ReconciledStatus(source="*", read_only=True)


class CloudCredentialViewSet(Creatable, ReconciledViewSet):
    model = CloudCredential
    serializer_class = CloudCredentialSerializer
