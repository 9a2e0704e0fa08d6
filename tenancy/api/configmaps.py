from typing import Any

from console.core.api.serializers import ResourceSerializer, Status, TenantSpec, TextMap
from console.core.api.views import Creatable
from tenancy.models import ConfigMap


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
