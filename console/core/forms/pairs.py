"""Inputs for maps and lists."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import ProhibitNullCharactersValidator

Pairs = list[tuple[str, str]]


class PairsWidget(forms.Widget):
    template_name = "components/pairs.html"

    class Media:
        js = ["moorage/pairs.js"]
        css = {"all": ["moorage/pairs.css"]}

    def format_value(self, value: Mapping[str, str] | Pairs | None) -> Any:
        return list(value.items() if isinstance(value, Mapping) else value or [])

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Pairs:
        return list(zip_longest(data.getlist(f"{name}-key"), data.getlist(f"{name}-value"), fillvalue=""))

    def value_omitted_from_data(self, data: Any, files: Any, name: str) -> bool:
        return False  # no rows means that all were removed


class PairsField(forms.Field):
    widget = PairsWidget

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def to_python(self, value: Pairs | None) -> dict[str, str]:
        pairs: dict[str, str] = {}
        for key, text in value or []:
            ProhibitNullCharactersValidator()(key + text)
            if not (key.strip() or text.strip()):
                continue
            if key.strip() in pairs:
                raise ValidationError("The key '%(key)s' appears twice.", params={"key": key.strip()})
            pairs[key.strip()] = self.tidy(text)
        return pairs

    def tidy(self, text: str) -> str:
        return text.strip().replace("\r\n", "\n")


class LinesField(forms.CharField):
    """A list, typed one to a line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 2, "spellcheck": "false"}), **options)

    def prepare_value(self, value: list[str] | str | None) -> str | None:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(self.prepare_value(value)).splitlines() if line.strip()]
