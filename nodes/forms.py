from typing import Any

from django import forms

from console.core.forms import ResourceForm
from console.core.forms.settings import SettingsInputs

from .models import Node, NodeDriver, NodePool, NodeTemplate

ROLES = ["etcd", "control_plane", "worker"]


class NodeDriverForm(ResourceForm):
    class Meta:
        model = NodeDriver
        fields = ["name", "display_name", "description", "active", "labels", "annotations"]


class NodeTemplateForm(ResourceForm):
    class Meta:
        model = NodeTemplate
        fields = ["tenant", "name", "driver", "display_name", "description", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        choice = self.fields["driver"]
        assert isinstance(choice, forms.ModelChoiceField)
        choice.empty_label = None
        drivers = list(choice.queryset or [])
        wanted = str(self["driver"].value())
        driver = next(
            (each for each in drivers if wanted in (each.name, str(each.pk))), drivers[0] if drivers else None
        )
        self.settings = SettingsInputs("config", driver.implementation.config_schema) if driver else None
        if self.settings:
            self.settings.add_to(self, self.instance.config)

    def fill(self, obj: NodeTemplate) -> None:
        if self.settings:
            obj.config = self.settings.read(self)


class RolesForm(ResourceForm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["etcd"].label = "etcd"
        if self.instance._state.adding and not any(self.initial.get(role) for role in ROLES):
            self.initial["worker"] = True


class NodePoolForm(RolesForm):
    advanced = ("hostname_prefix", "display_name", *ResourceForm.advanced)

    class Meta:
        model = NodePool
        fields = ["cluster", "name", "template", "quantity", *ROLES]
        fields += ["hostname_prefix", "display_name", "labels", "annotations"]
        help_texts = {"template": "A change applies to nodes made from then on."}
        widgets = {"quantity": forms.NumberInput({"min": 0})}


class NodeForm(RolesForm):
    class Meta:
        model = Node
        fields = ["cluster", "name", "template", *ROLES, "display_name", "description", "labels", "annotations"]
        help_texts = {"name": "Also the host's name. A node made here belongs to no pool, and nothing replaces it."}
