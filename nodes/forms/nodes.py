from ..models import Node
from .roles import ROLES, RolesForm
from .scheduling import NodeSchedulingForm


class NodeForm(NodeSchedulingForm, RolesForm):
    class Meta:
        model = Node
        fields = ["cluster", "name", "template", *ROLES, "display_name", "description", "labels", "annotations"]
        help_texts = {"name": "Also the host's name. A node made here belongs to no pool, and nothing replaces it."}
