"""Inputs that follow from a schema of settings."""

from typing import TYPE_CHECKING, Any

from django import forms
from pydantic.fields import FieldInfo

from ..nested import Settings

if TYPE_CHECKING:
    from .base import ResourceForm

FIELD_FOR: dict[Any, type[forms.Field]] = {bool: forms.BooleanField, int: forms.IntegerField, str: forms.CharField}


class SettingsInputs:
    def __init__(self, column: str, schema: type[Settings]) -> None:
        self.column = column
        self.declared: dict[str, FieldInfo] = {info.alias or name: info for name, info in schema.model_fields.items()}

    def add_to(self, form: "ResourceForm", stored: dict[str, Any]) -> None:
        for key, info in self.declared.items():
            name = self._input(key)
            form.fields[name] = FIELD_FOR[info.annotation](
                required=False, label=info.title, help_text=info.description or ""
            )
            form.initial[name] = stored.get(key, None if info.is_required() else info.get_default())
            form.problem_paths = {**form.problem_paths, name: f"{self.column}.{key}"}

    def read(self, form: "ResourceForm") -> dict[str, Any]:
        return {key: form.cleaned_data.get(self._input(key)) for key in self.declared}

    def _input(self, key: str) -> str:
        return f"{self.column}_{key}"
