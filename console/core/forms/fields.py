"""Form fields for maps, lists and secrets."""

import re
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.core.validators import ProhibitNullCharactersValidator

Pairs = list[tuple[str, str]]
#: LDAP names, such as cn=eng,ou=groups, contain commas.
DISTINGUISHED_NAME = re.compile(r"\w+=[^,;]+(,\s*\w+=[^,;]+)+")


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
            pairs[key.strip()] = self.clean_value(text)
        return pairs

    def clean_value(self, text: str) -> str:
        return text.strip().replace("\r\n", "\n")


class LinesField(forms.CharField):
    """A list, typed one to a line."""

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, widget=forms.Textarea({"rows": 2, "spellcheck": "false"}), **options)

    def prepare_value(self, value: list[str] | str | None) -> str | None:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return [line.strip() for line in super().clean(self.prepare_value(value)).splitlines() if line.strip()]


class NamesField(LinesField):
    """A list of user names. Names contain no spaces, commas or semicolons, so any of those separates them."""

    def clean(self, value: Any) -> list[str]:
        return " ".join(super().clean(value)).replace(",", " ").replace(";", " ").split()


class GroupsField(LinesField):
    """Group names, one to a line. A name with a comma must be quoted, since either guess could grant wrong access."""

    def prepare_value(self, value: list[str] | str | None) -> str | None:
        if isinstance(value, list):
            value = [f'"{name}"' if _is_ambiguous(name) or _is_quoted(name) else name for name in value]
        return super().prepare_value(value)

    def clean(self, value: Any) -> list[str]:
        lines = super().clean(value)
        for line in lines:
            if _is_ambiguous(line) and not (_is_quoted(line) and not re.search(r'"\s*[,;]\s*"', line)):
                raise ValidationError(
                    "Is '%(line)s' several groups? Then put each on a line of its own. "
                    "If it is one group's name, put it in double quotes.",
                    params={"line": line[:80]},
                )
        return [line[1:-1] if _is_quoted(line) else line for line in lines]


def _is_ambiguous(name: str) -> bool:
    return bool(re.search("[,;]", name)) and not DISTINGUISHED_NAME.fullmatch(name)


def _is_quoted(name: str) -> bool:
    return len(name) > 2 and name[0] == name[-1] == '"'


class SecretTextarea(forms.Textarea):
    def __init__(self, placeholder: str, rows: int = 12) -> None:
        super().__init__({"rows": rows, "placeholder": placeholder, "spellcheck": "false", "autocomplete": "off"})


def secret_field(*, is_stored: bool, multiline: bool, **options: Any) -> forms.CharField:
    """Make a field that never shows the stored value. What was just typed is kept when the form has an error."""
    placeholder = "Stored. Leave this empty to keep it." if is_stored else ""
    line = forms.PasswordInput({"placeholder": placeholder, "autocomplete": "new-password"}, render_value=True)
    widget = SecretTextarea(placeholder, rows=4) if multiline else line
    return forms.CharField(required=False, strip=False, widget=widget, **options)
