from typing import Any

from django import forms

from console.core.forms import ResourceForm
from console.core.forms.settings import SettingsInputs
from console.core.values.nested import Settings
from console.core.values.secrets import unpack
from nodes.models import NodeDriver


class ConfiguredForm(ResourceForm):
    """Its inputs follow from the chosen driver, so choosing another loads the page again."""

    class Media:
        js = ["moorage/choose.js"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        choice = self.fields["driver"]
        assert isinstance(choice, forms.ModelChoiceField) and choice.queryset is not None
        offered = [each for each in choice.queryset if self._is_offered(each)]
        choice.queryset = choice.queryset.filter(pk__in=[each.pk for each in offered])
        choice.empty_label = None
        choice.label_from_instance = _title  # type: ignore[assignment]
        select: Any = getattr(choice.widget, "widget", choice.widget)  # the admin wraps it
        select.attrs["data-parameter"] = "driver"
        wanted = str(self["driver"].value())
        offered.sort(key=lambda each: (wanted not in (each.name, str(each.pk)), each.state != "Active"))
        self.driver = next(iter(offered), None)
        self.initial["driver"] = self.driver and choice.prepare_value(self.driver)
        self.settings = SettingsInputs("config", (self.driver and self.schema_of(self.driver)) or Settings)
        self.settings.add_to(self, self.instance.config, unpack(self.instance.secret_config))

    def schema_of(self, driver: NodeDriver) -> type[Settings] | None:
        raise NotImplementedError

    def fill(self, obj: Any) -> None:
        obj.config = self.settings.read(self)

    def _is_offered(self, driver: NodeDriver) -> bool:
        if not self.instance._state.adding:
            return driver.pk == self.instance.driver_id
        may_use = self.actor.is_superuser or not driver.implementation.superuser_only
        return may_use and driver.active and self.schema_of(driver) is not None


def _title(driver: NodeDriver) -> str:
    return f"{driver.display_name} ({driver})" if driver.display_name not in ("", driver.name) else driver.name
