"""Normalizes the names of other systems into DNS names, and refuses two different names that would become one."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from anyascii import anyascii
from django.utils.text import slugify

from console.core.models import Resource
from console.core.values import names
from console.core.values.problems import REQUIRED, Invalid, Problem, suggestion

from .documents import Position, Report

#: The annotation on an object whose name was normalized. Names in later files are compared with it.
ORIGINAL_NAME = "moorage.io/original-name"


def to_dns_label(text: str) -> str:
    return slugify(re.sub(r"[_.@:/]", " ", anyascii(text)))[:63].strip("-")


def normalize_name(text: str, position: Position, report: Report, *, allow_dots: bool = False) -> str:
    """Returns a valid name for the text, with a warning if more than its letter case had to change."""
    is_valid = names.is_dns_name if allow_dots else names.is_dns_label
    if is_valid(text.lower()):
        return text.lower()
    if name := to_dns_label(text):
        report.warn(position, f"'{text[:80]}' is named '{name}' here.")
    return name or text


def claim_name(kind: str, original: str, name: str, position: Position, report: Report) -> bool:
    """Reports an error and returns False if a different original in this file was normalized to the same name."""
    first = report.original_names.setdefault((kind, name), original)
    if _is_same(first, original):
        return True
    report.error(position, _collision(original, first, name))
    return False


def with_original_name(data: dict[str, Any], original: str, current: Resource | None) -> dict[str, Any]:
    """Adds the annotation, or raises Invalid if the stored object came from a different original name.

    A file that uses the normalized name itself always means the stored object.
    """
    metadata = data["metadata"]
    if not original or original.lower() == metadata["name"]:
        return data
    recorded = current.annotations.get(ORIGINAL_NAME) if current else original
    if current and recorded and not _is_same(recorded, original):
        message = f"{_collision(original, recorded, current.name)} If they are the same, use the name '{current.name}'."
        raise Invalid(Problem("metadata.name", message))
    annotations = metadata.get("annotations")
    if not recorded or not isinstance(annotations, dict | None) or (current and annotations is None):
        return data
    return data | {"metadata": metadata | {"annotations": {**(annotations or {}), ORIGINAL_NAME: recorded}}}


def find_ignoring_case(text: str, known: Iterable[str]) -> str:
    """Returns the known spelling of the text, or "" if there is none."""
    return next((spelling for spelling in known if spelling.lower() == text.lower()), "")


def unknown_kind(api_version: str, kind: str, known: Iterable[str]) -> str:
    return f"{api_version} has no kind '{kind[:80]}'.{suggestion(kind, known)}" if kind else REQUIRED


def _is_same(one: str, other: str) -> bool:
    return unicodedata.normalize("NFC", one).lower().split() == unicodedata.normalize("NFC", other).lower().split()


def _collision(one: str, other: str, name: str) -> str:
    return f"'{one[:80]}' and '{other[:80]}' would both be named '{name}'. Rename one, or spell them alike."
