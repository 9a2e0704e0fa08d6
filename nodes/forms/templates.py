from typing import Any

from django import forms

from console.core.forms import LinesField, PairsField
from console.core.forms.secrets import secret_field
from console.core.values.nested import Settings
from nodes.drivers.base import Driver
from nodes.models import NodeDriver, NodeTemplate

from .configured import ConfiguredForm

RUNTIME = (
    *("docker_version", "engine_storage_driver", "engine_registry_mirror", "engine_insecure_registry"),
    *("engine_install_url", "engine_opt", "engine_env", "engine_label"),
)


def _like_column(name: str, control: type[forms.Field]) -> forms.Field:
    column: Any = NodeTemplate._meta.get_field(name)
    label = column.verbose_name
    return control(label=label if label.startswith("containerd") else label.capitalize(), help_text=column.help_text)


class NodeTemplateForm(ConfiguredForm):
    problem_paths = {"new_auth_key": "auth_key"}
    advanced = ("use_internal_ip_address", "display_name", *ConfiguredForm.advanced)
    sections = {
        "Container runtime": RUNTIME,
        "SSH certificate authority": ("auth_certificate_authority", "new_auth_key"),
    }

    engine_opt = _like_column("engine_opt", PairsField)
    engine_env = _like_column("engine_env", PairsField)
    engine_label = _like_column("engine_label", PairsField)
    engine_registry_mirror = _like_column("engine_registry_mirror", LinesField)
    engine_insecure_registry = _like_column("engine_insecure_registry", LinesField)

    class Meta:
        model = NodeTemplate
        fields = ["tenant", "driver", "name", "description", "credential", *RUNTIME, "auth_certificate_authority"]
        fields += ["use_internal_ip_address", "display_name", "labels", "annotations"]
        labels = {"docker_version": "containerd version", "auth_certificate_authority": "Public key"}
        widgets = {"auth_certificate_authority": forms.Textarea({"rows": 4, "spellcheck": "false"})}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["labels"].help_text = "For finding this in Moorage. Its nodes get them too."
        self.fields["new_auth_key"] = secret_field(
            is_stored=bool(self.instance.auth_key),
            multiline=True,
            label="Private key",
            help_text="Optional. With it, the console also signs in by certificate.",
        )
        self._offer_credentials()
        # A long list of a plug-in's flags comes before the common ones.
        self.advanced = tuple(sorted(self.advanced, key=lambda name: name not in self.settings.inputs))

    def schema_of(self, driver: NodeDriver) -> type[Settings] | None:
        implementation = driver.implementation
        return implementation.config_schema if isinstance(implementation, Driver) else None

    def fill(self, obj: NodeTemplate) -> None:
        super().fill(obj)
        if key := self.cleaned_data.get("new_auth_key", "").strip():
            obj.auth_key = key

    def _offer_credentials(self) -> None:
        field, driver = self.fields["credential"], self.driver and self.driver.implementation
        assert isinstance(field, forms.ModelChoiceField) and field.queryset is not None
        field.queryset = field.queryset.filter(driver=self.driver)
        if self.instance._state.adding:
            self.initial["credential"] = field.prepare_value(field.queryset[0]) if len(field.queryset) == 1 else None
        if not (isinstance(driver, Driver) and driver.credential_schema):
            field.widget = forms.HiddenInput()
            return
        field.widget.attrs["data-picks-with"] = "credential"
        if not driver.needs_credential:
            field.empty_label = "None: give its settings below"
        self.driver_without_credential = driver.name if driver.needs_credential and not field.queryset else ""
