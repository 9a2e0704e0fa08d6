from typing import Any

from nodes.models import Node

from .roles import ROLES, RolesForm
from .scheduling import MARKS_SECTION, NodeSchedulingForm


class NodeForm(NodeSchedulingForm, RolesForm):
    class Meta:
        model = Node
        fields = ["cluster", "name", "template", *ROLES, "display_name", "description", "labels", "annotations"]
        help_texts = {"name": "Also the host's name. A node made here belongs to no pool, and nothing replaces it."}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if not self.instance._state.adding:
            self.open_sections = [MARKS_SECTION]
            self.fields["name"].help_text = ""
        if self.instance.imported:
            for name in ("template", *ROLES):
                del self.fields[name]
