"""Generates form fields from a `Settings` schema."""

from collections.abc import Collection
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union, get_args, get_origin

from django import forms
from pydantic.fields import FieldInfo

from console.core.values.nested import Settings, Trait

from .fields import LinesField, PairsField, secret_field

if TYPE_CHECKING:
    from .base import ResourceForm


class SettingsInputs:
    def __init__(self, path: str, schema: type[Settings], *, prefix: str = "", without: Collection[str] = ()) -> None:
        self.path, self.prefix = path, prefix or path
        self.declared = {key: info for key, info in schema.declared().items() if key not in without}

    def add_to(self, form: "ResourceForm", stored: dict[str, Any], stored_secrets: Collection[str] = ()) -> None:
        form.settings_inputs = (*form.settings_inputs, *self.inputs)
        for key, info in self.declared.items():
            name = self.input(key)
            form.fields[name] = _field(key, info, is_stored=key in stored_secrets)
            form.problem_paths = {**form.problem_paths, name: f"{self.path}.{key}"}
            if Trait.SECRET not in info.metadata:
                default = None if info.is_required() else info.get_default(call_default_factory=True)
                form.initial.setdefault(name, stored.get(key, default))
            if Trait.SUPERUSER in info.metadata and not form.actor.is_superuser:
                form.fields[name].disabled, form.fields[name].widget = True, forms.HiddenInput()
            if Trait.ADVANCED in info.metadata:
                form.advanced = (*form.advanced, name)

    def read(self, form: "ResourceForm") -> dict[str, Any]:
        return {key: form.cleaned_data.get(self.input(key)) for key in self.declared}

    def input(self, key: str) -> str:
        return f"{self.prefix}_{key}"

    @property
    def inputs(self) -> list[str]:
        return list(map(self.input, self.declared))


def display_rows(
    schema: type[Settings], stored: dict[str, Any], stored_secrets: Collection[str]
) -> list[tuple[str, str]]:
    """Return a title and a value for each setting, for a details page. A secret is only said to be stored."""
    values = {**stored, **dict.fromkeys(stored_secrets, "Stored, and never shown")}
    return [
        (info.title or key, _as_text(values[key]))
        for key, info in schema.declared().items()
        if values.get(key) not in (None, "", [], {})
    ]


def _as_text(value: object) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, dict):
        return ", ".join(f"{key}={item}" for key, item in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _field(key: str, info: FieldInfo, is_stored: bool) -> forms.Field:
    texts: dict[str, Any] = {"label": info.title or key, "help_text": info.description or ""}
    kind, is_multiline = _unwrapped(info.annotation), Trait.MULTILINE in info.metadata
    if Trait.SECRET in info.metadata:
        return secret_field(is_stored=is_stored, multiline=is_multiline, **texts)
    if get_origin(kind) is Literal:
        choices = [(value, value or "Default") for value in get_args(kind)]
        return forms.CharField(required=False, widget=forms.Select(choices=choices), **texts)
    if container := {list: LinesField, dict: PairsField}.get(get_origin(kind)):
        return container(**texts)
    if kind is bool:
        return forms.BooleanField(required=False, **texts)
    # Numbers are text fields too, so that only the schema validates them.
    widget: forms.Widget = forms.NumberInput() if kind is int else forms.TextInput()
    if is_multiline:
        widget = forms.Textarea({"rows": 3})
    widget.attrs["spellcheck"] = "false"
    if Trait.PICKED in info.metadata:
        widget.attrs["data-picks"] = key
    return forms.CharField(required=False, widget=widget, **texts)


def _unwrapped(annotation: Any) -> Any:
    """Return `str` for `Annotated[str, ...] | None`."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _unwrapped(next(member for member in get_args(annotation) if member is not NoneType))
    return annotation
