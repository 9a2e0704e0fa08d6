from console.core.forms import ResourceForm

from ..models import CloudCredential


class CloudCredentialForm(ResourceForm):
    class Meta:
        model = CloudCredential
        fields = ["tenant", "name", "driver", "description", "labels", "annotations"]
