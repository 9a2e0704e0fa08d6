from typing import Any

from django import forms

from nodes.models import NodePool
from nodes.models.pools import UPKEEP_FIELDS

from .roles import ROLES, RolesForm
from .scheduling import DRAIN_INPUTS, MARKS_SECTION, PoolSchedulingForm


class NodePoolForm(RolesForm, PoolSchedulingForm):
    advanced = ("hostname_prefix", "display_name", *RolesForm.advanced)
    sections = {
        MARKS_SECTION: NodePool.MARK_FIELDS,
        "Autoscaling": ("min_quantity", "max_quantity", "scale_down_after"),
        "Repair and replacement": ("delete_not_ready_after", "max_unhealthy_percent", "max_surge"),
        "Draining": tuple(DRAIN_INPUTS),
    }

    class Meta:
        model = NodePool
        fields = ["cluster", "name", "template", "quantity", *ROLES, *UPKEEP_FIELDS]
        fields += ["hostname_prefix", "display_name", "labels", "annotations"]
        help_texts = {"template": "After a change, existing nodes are replaced only once you approve."}
        widgets = {"quantity": forms.NumberInput({"min": 0})}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for name in UPKEEP_FIELDS:
            self.fields[name].required = False
        in_use = {
            "Autoscaling": self.instance.is_autoscaled,
            "Repair and replacement": self.instance.delete_not_ready_after,
        }
        self.open_sections = [title for title, is_on in in_use.items() if is_on]

    def clean(self) -> dict[str, Any]:
        for name in UPKEEP_FIELDS:
            if name in self.cleaned_data and self.cleaned_data[name] is None:
                self.cleaned_data[name] = NodePool._meta.get_field(name).get_default()  # type: ignore[union-attr]
        return super().clean()
