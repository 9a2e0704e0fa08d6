from console.core.forms import ResourceForm

from ..models import NodeDriver


class NodeDriverForm(ResourceForm):
    class Meta:
        model = NodeDriver
        fields = ["name", "display_name", "description", "active", "labels", "annotations"]
