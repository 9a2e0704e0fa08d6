from console.core.values.nested import Settings
from nodes.models import CloudCredential, NodeDriver

from .configured import ConfiguredForm


class CloudCredentialForm(ConfiguredForm):
    class Meta:
        model = CloudCredential
        fields = ["tenant", "driver", "name", "description", "labels", "annotations"]

    def schema_of(self, driver: NodeDriver) -> type[Settings] | None:
        return driver.implementation.credential_schema
