from typing import Any

from console.core.forms import ResourceForm
from console.core.forms.fields import SecretTextarea, secret_field


class InstalledForm(ResourceForm):
    problem_paths = {"new_secret_values": "secret_values"}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        values: Any = self.fields["values"]
        values.widget, values.strip = SecretTextarea("replicaCount: 2", 6), False
        is_stored = bool(self.instance.secret_values)
        self.fields["new_secret_values"] = secret_field(is_stored=is_stored, multiline=True, label="Secret values")
        self.fields["name"].required = False

    def fill(self, obj: Any) -> None:
        typed = self.cleaned_data.get("new_secret_values", "")
        if typed.strip():
            obj.secret_values = typed
