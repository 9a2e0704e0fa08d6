from typing import Any

from django import forms

from console.core.forms import ResourceForm
from console.core.forms.settings import SettingsInputs

from ..models import NodeTemplate


class NodeTemplateForm(ResourceForm):
    class Meta:
        model = NodeTemplate
        fields = ["tenant", "name", "driver", "display_name", "description", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        choice = self.fields["driver"]
        assert isinstance(choice, forms.ModelChoiceField)
        choice.empty_label = None
        drivers = [each for each in choice.queryset or [] if hasattr(each.implementation, "config_schema")]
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
