from console.core.forms import ResourceForm
from tenancy.models import ChartGroup, ImageNamespace

FIELDS = ["project", "name", "display_name", "labels", "annotations"]
HELP = {"name": "Part of the path in the registry, so it is unique in the whole tenant."}


class ImageNamespaceForm(ResourceForm):
    class Meta:
        model = ImageNamespace
        fields = FIELDS
        help_texts = HELP


class ChartGroupForm(ResourceForm):
    class Meta:
        model = ChartGroup
        fields = FIELDS
        help_texts = HELP
