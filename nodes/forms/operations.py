from typing import Any

from django import forms

from console.core.forms import ResourceForm
from console.core.forms.fields import LinesField
from nodes.models import Operation
from nodes.values.operations import KEY_TITLES, PATCH, REBOOT, ROTATE_KEYS

ACTION_TITLES = {PATCH: "Patch hosts", REBOOT: "Reboot hosts", ROTATE_KEYS: "Rotate keys"}


class KeysField(forms.MultipleChoiceField):
    def valid_value(self, value: str) -> bool:
        return True  # the model says what is wrong with it


class OperationForm(ResourceForm):
    action = forms.CharField(
        required=False,
        widget=forms.Select(choices=ACTION_TITLES.items()),
        help_text="Nothing happens until you have approved its plan.",
    )
    node_names = LinesField(label="Nodes to patch or reboot", help_text="One to a line. By default, all of them.")
    keys = KeysField(
        label="Keys to rotate",
        required=False,
        choices=[(key, title.removeprefix("the ").capitalize()) for key, title in KEY_TITLES.items()],
        widget=forms.CheckboxSelectMultiple({"class": "form-check-input"}),
        help_text="By default, all three.",
    )
    advanced = ("name", *ResourceForm.advanced)

    class Meta:
        model = Operation
        fields = ["cluster", "action", "node_names", "keys", "name", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["name"].required = False
