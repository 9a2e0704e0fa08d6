"""The input for names of groups."""

import re
from typing import Any

from django.core.exceptions import ValidationError

from .pairs import LinesField

#: LDAP's names, such as cn=eng,ou=groups, have commas of their own.
DISTINGUISHED_NAME = re.compile(r"\w+=[^,;]+(,\s*\w+=[^,;]+)+")


class GroupsField(LinesField):
    """One to a line. A comma is asked about: joined, two names match nobody, and split, one lets in too many."""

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
