from django import forms

from console.core.forms import ResourceForm

from ..models import NodePool
from .roles import ROLES, RolesForm


class NodePoolForm(RolesForm):
    advanced = ("hostname_prefix", "display_name", *ResourceForm.advanced)

    class Meta:
        model = NodePool
        fields = ["cluster", "name", "template", "quantity", *ROLES]
        fields += ["hostname_prefix", "display_name", "labels", "annotations"]
        help_texts = {"template": "A change applies to nodes made from then on."}
        widgets = {"quantity": forms.NumberInput({"min": 0})}
