"""Brings an object as people type it to the form that its serializer takes."""

from collections.abc import Callable
from typing import Any

from rest_framework import serializers

from console.core.api.serializers import Part, TextMap


def tidied(part: Part, data: dict[str, Any], path: str, refuse: Callable[[str, str], None]) -> dict[str, Any]:
    """Keys match in any letter case, as in Go. Where text is not expected, an empty value is null."""
    spellings = {str(name).lower(): str(name) for name in part.fields}
    tidy: dict[str, Any] = {}
    for key, value in data.items():
        name = spellings.get(key.lower(), key)
        field = part.fields.get(name)
        if name in tidy:
            refuse(path + key, f"This is '{name}' again, in another letter case.")
        elif isinstance(field, Part) and isinstance(value, dict):
            tidy[name] = tidied(field, value, f"{path}{name}.", refuse)
        elif isinstance(field, Part) and not value:
            continue
        elif isinstance(field, TextMap) and isinstance(value, dict):
            tidy[name] = {inner: "" if text is None else text for inner, text in value.items()}
        elif isinstance(field, serializers.ListField) and isinstance(value, list):
            tidy[name] = [each for each in value if each not in (None, "")]
        else:
            tidy[name] = None if value == "" and field and not isinstance(field, serializers.CharField) else value
    return tidy


def overlaid(part: Part, current: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
    """A field that is stated is replaced whole, and one that is left out stays. Read-only ones are passed over."""
    whole = dict(current)
    for name, value in stated.items():
        field = part.fields.get(name)
        if isinstance(field, Part) and isinstance(value, dict):
            whole[name] = overlaid(field, current.get(name) or {}, value)
        elif not (field and field.read_only):
            whole[name] = value
    return whole
