"""The forms of node drivers, credentials and node templates."""

from typing import Any

from django import forms

from console.core.forms import LinesField, PairsField, ResourceForm
from console.core.forms.fields import secret_field
from console.core.forms.settings import SettingsInputs
from console.core.values.nested import Settings
from console.core.values.secrets import unpack
from nodes.drivers.base import Driver
from nodes.models import CloudCredential, NodeDriver, NodeTemplate


class BuiltInDriverForm(ResourceForm):
    class Meta:
        model = NodeDriver
        fields = ["name", "display_name", "description", "active", "labels", "annotations"]


class DomainsField(LinesField):
    def clean(self, value: Any) -> list[str]:
        return [domain for line in super().clean(value) for domain in line.replace(",", " ").split()]


class DownloadedDriverForm(ResourceForm):
    advanced = ("ui_url", "external_id", *ResourceForm.advanced)

    whitelist_domains = DomainsField(
        label="Allowed domains",
        help_text="One per line, such as *.example.org. The download and its redirects must stay within them. "
        "Empty allows any.",
    )
    annotations = PairsField(
        help_text="publicCredentialFields and privateCredentialFields list the keys that a credential holds. "
        "passwordFields, fileFields and plainFields correct how keys are understood."
    )

    class Meta:
        model = NodeDriver
        fields = ["name", "download_url", "checksum", "whitelist_domains", "display_name", "description", "active"]
        fields += ["ui_url", "external_id", "labels", "annotations"]


def driver_form_for(driver: NodeDriver | None) -> type[ResourceForm]:
    return BuiltInDriverForm if driver and driver.builtin else DownloadedDriverForm


class ConfiguredForm(ResourceForm):
    """A form whose inputs depend on the chosen driver. Choosing another driver reloads the page."""

    class Media:
        js = ["moorage/choose.js"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        choice = self.fields["driver"]
        assert isinstance(choice, forms.ModelChoiceField) and choice.queryset is not None
        offered = [driver for driver in choice.queryset if self._is_offered(driver)]
        choice.queryset = choice.queryset.filter(pk__in=[driver.pk for driver in offered])
        choice.empty_label = None
        choice.label_from_instance = _driver_label  # type: ignore[assignment]
        select: Any = getattr(choice.widget, "widget", choice.widget)  # the admin wraps it
        select.attrs["data-parameter"] = "driver"
        selected = str(self["driver"].value())
        offered.sort(key=lambda driver: (selected not in (driver.name, str(driver.pk)), driver.state != "Active"))
        self.driver = next(iter(offered), None)
        self.initial["driver"] = self.driver and choice.prepare_value(self.driver)
        schema = self.schema_of(self.driver) if self.driver else None
        self.settings = SettingsInputs("config", schema or Settings)
        self.settings.add_to(self, self.instance.config, unpack(self.instance.secret_config))

    def schema_of(self, driver: NodeDriver) -> type[Settings] | None:
        """Return the driver's settings for this kind, or None if the form must not offer the driver."""
        raise NotImplementedError

    def fill(self, obj: Any) -> None:
        obj.config = self.settings.read(self)

    def _is_offered(self, driver: NodeDriver) -> bool:
        if not self.instance._state.adding:
            return driver.pk == self.instance.driver_id
        may_use = self.actor.is_superuser or not driver.implementation.superuser_only
        return may_use and driver.active and self.schema_of(driver) is not None


def _driver_label(driver: NodeDriver) -> str:
    return f"{driver.display_name} ({driver})" if driver.display_name not in ("", driver.name) else driver.name


class CloudCredentialForm(ConfiguredForm):
    class Meta:
        model = CloudCredential
        fields = ["tenant", "driver", "name", "description", "labels", "annotations"]

    def schema_of(self, driver: NodeDriver) -> type[Settings] | None:
        return driver.implementation.credential_schema


RUNTIME_FIELDS = (
    *("docker_version", "engine_storage_driver", "engine_registry_mirror", "engine_insecure_registry"),
    *("engine_install_url", "engine_opt", "engine_env", "engine_label"),
)


def _field_for_column(name: str, control: type[forms.Field]) -> forms.Field:
    column: Any = NodeTemplate._meta.get_field(name)
    label = column.verbose_name
    return control(label=label if label.startswith("containerd") else label.capitalize(), help_text=column.help_text)


class NodeTemplateForm(ConfiguredForm):
    problem_paths = {"new_auth_key": "auth_key"}
    advanced = ("use_internal_ip_address", "display_name", *ConfiguredForm.advanced)
    sections = {
        "Container runtime": RUNTIME_FIELDS,
        "SSH certificate authority": ("auth_certificate_authority", "new_auth_key"),
    }

    engine_opt = _field_for_column("engine_opt", PairsField)
    engine_env = _field_for_column("engine_env", PairsField)
    engine_label = _field_for_column("engine_label", PairsField)
    engine_registry_mirror = _field_for_column("engine_registry_mirror", LinesField)
    engine_insecure_registry = _field_for_column("engine_insecure_registry", LinesField)

    class Meta:
        model = NodeTemplate
        fields = [
            "tenant",
            "driver",
            "name",
            "description",
            "credential",
            *RUNTIME_FIELDS,
            "auth_certificate_authority",
        ]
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
        # Among the advanced inputs, the driver's own settings come first.
        self.advanced = tuple(sorted(self.advanced, key=lambda name: name not in self.settings.inputs))

    def schema_of(self, driver: NodeDriver) -> type[Settings] | None:
        implementation = driver.implementation
        return implementation.config_schema if isinstance(implementation, Driver) else None

    def fill(self, obj: NodeTemplate) -> None:
        super().fill(obj)
        if key := self.cleaned_data.get("new_auth_key", "").strip():
            obj.auth_key = key

    def _offer_credentials(self) -> None:
        field = self.fields["credential"]
        driver = self.driver.implementation if self.driver else None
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
