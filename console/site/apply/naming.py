"""Other systems allow capitals, spaces and any letter in a name. Two of their names never become one here."""

import unicodedata
from typing import Any

from console.core.models import Resource
from console.core.values import names
from console.core.values.problems import Invalid, Problem

from .documents import Document, Notes, Place, as_name

#: On an object whose name had to be respelt, so that a later file can be held to it.
ORIGINAL_NAME = "moorage.io/original-name"


class RespeltDocument(Document):
    #: What its name was made from.
    typed_name = ""

    def wanted(self, current: Resource | None) -> dict[str, Any]:
        return with_original(self.data, self.typed_name, current)


def respelt(text: str, place: Place, notes: Notes, *, has_dots: bool = False) -> str:
    if (names.is_dns_name if has_dots else names.is_dns_label)(text.lower()):
        return text.lower()
    if name := as_name(text):
        notes.warnings.append(place.says(f"'{text[:80]}' is named '{name}' here."))
    return name or text


def is_unambiguous(kind: str, text: str, name: str, place: Place, notes: Notes) -> bool:
    """False, with an error, if another text of the file has been given this name."""
    first = notes.spellings.setdefault((kind, name), text)
    if _is_same(first, text):
        return True
    notes.errors.append(place.says(_clash(text, first, name)))
    return False


def with_original(data: dict[str, Any], text: str, current: Resource | None) -> dict[str, Any]:
    """Raises Invalid if the object came from another text. Its name as Moorage spells it always means it."""
    metadata = data["metadata"]
    if not text or text.lower() == metadata["name"]:
        return data
    original = current.annotations.get(ORIGINAL_NAME) if current else text
    if current and original and not _is_same(original, text):
        message = f"{_clash(text, original, current.name)} If they are one, use the name '{current.name}'."
        raise Invalid(Problem("metadata.name", message))
    stated = metadata.get("annotations")
    if not original or not isinstance(stated, dict | None) or (current and stated is None):
        return data
    return data | {"metadata": metadata | {"annotations": {**(stated or {}), ORIGINAL_NAME: original}}}


def _is_same(one: str, other: str) -> bool:
    one, other = (" ".join(unicodedata.normalize("NFC", each).lower().split()) for each in (one, other))
    return one == other


def _clash(text: str, other: str, name: str) -> str:
    return f"'{text[:80]}' and '{other[:80]}' would both be named '{name}'. Rename one, or spell them alike."
