"""A manifest's documents, each kept as it was typed: YAML that is written again can change its meaning."""

import re
from dataclasses import dataclass
from typing import Any, NoReturn

from console.core.formats import yaml
from console.core.values import names
from console.core.values.problems import Invalid, Problem

#: Stands for a Secret's content wherever a manifest is shown.
HIDDEN = "(hidden)"
_SEPARATOR = re.compile(r"^---(?=\s|$)", re.M)
# Spares parsing the many large documents that hold none.
_NAMES_SECRET = re.compile(r"\bkind\b\W+(?:\w+\W+)?Secret")


@dataclass(frozen=True)
class Document:
    kind: str
    name: str
    text: str


def split(manifest: str) -> list[Document]:
    """Raises Invalid."""
    yaml.load_all(manifest, "manifest")  # whole, for the limits and for the line of a mistake
    documents, line = [], 1
    for text in _SEPARATOR.split(manifest):
        for found in yaml.load_all(text, "manifest"):
            _check(found, line + _lines_before_content(text))
            documents.append(Document(found["kind"], _name(found), text))
        line += text.count("\n")
    if not documents:
        raise Invalid(Problem("manifest", "The manifest holds no object."))
    return documents


def masked(manifest: str) -> str:
    """With a stub in place of each document that holds a Secret."""
    first, *others = _SEPARATOR.split(manifest)
    return "---".join([_stub(first).lstrip() or first, *(_stub(text) or text for text in others)])


def unmasked(manifest: str, stored: str) -> str:
    """Puts back what each stub stands for. Raises Invalid for one that stands for nothing."""
    if HIDDEN not in manifest:
        return manifest
    originals: dict[str, list[str]] = {}
    for text in _SEPARATOR.split(stored):
        originals.setdefault(_stub(text).strip(), []).append(text)
    parts, line = [], 1
    for text in _SEPARATOR.split(manifest):
        if not any(isinstance(each, dict) and each.get("data") == HIDDEN for each in _loaded(text)):
            parts.append(text)
        elif known := originals.get(stub := _stub(text).strip()):
            if _loaded(text) != _loaded(stub):
                _refuse("To change a hidden Secret, give all of it again.", line + _lines_before_content(text))
            original = known.pop(0)
            # Only the first document has no separator before it, and only the last may lack a line's end.
            parts.append(("\n" if parts and not original[:1].isspace() else "") + original.removesuffix("\n") + "\n")
        else:
            message = f"The content of '{_name(_loaded(text)[0])}' is hidden, and none is stored. Give all of it."
            _refuse(message, line + _lines_before_content(text))
        line += text.count("\n")
    whole = "---".join(parts)
    return stored if whole.rstrip("\n") == stored.rstrip("\n") else whole


def _check(found: Any, line: int) -> None:
    if not isinstance(found, dict):
        _refuse("Each document needs an apiVersion, a kind and a metadata.name.", line)
    name, is_list = _name(found), _is_list(found)
    given = {"an apiVersion": _text(found, "apiVersion"), "a kind": _text(found, "kind")}
    if missing := [what for what, value in {**given, "a metadata.name": name or is_list}.items() if not value]:
        subject = f"The {_text(found, 'kind')[:80] or 'document'}" + (f" '{name[:80]}'" if name else "")
        _refuse(f"{subject} needs {' and '.join(missing)}.", line)
    if found["kind"] == "CustomResourceDefinition" and not names.is_dns_name(name):
        _refuse("The name of a CustomResourceDefinition must be a DNS name.", line)
    for item in found["items"] if is_list else ():
        _check(item, line)


def _stub(text: str) -> str:
    """Empty if the document holds no Secret."""
    for found in _loaded(text) if HIDDEN in text or _NAMES_SECRET.search(text) else ():
        if _holds_secret(found):
            metadata = found.get("metadata")
            place = {key: _text(metadata, key) for key in ("name", "namespace") if _text(metadata, key)}
            head = {key: _text(found, key) for key in ("apiVersion", "kind")}
            return "\n" + yaml.dump({**head, "metadata": place, "data": HIDDEN})
    return ""


def _holds_secret(found: Any) -> bool:
    if not isinstance(found, dict):
        return False
    if found.get("data") == HIDDEN:  # so that a stub's stub is itself
        return True
    return found.get("kind") in ("Secret", "SecretList") or (
        _is_list(found) and any(map(_holds_secret, found["items"]))
    )


def _loaded(text: str) -> list[Any]:
    """A document that cannot be read is left for `split` to refuse."""
    try:
        return yaml.load_all(text, "manifest")
    except Invalid:
        return []


def _is_list(found: dict[str, Any]) -> bool:
    return _text(found, "kind").endswith("List") and isinstance(found.get("items"), list)


def _name(found: dict[str, Any]) -> str:
    return _text(found.get("metadata"), "name")


def _text(part: Any, key: str) -> str:
    return value if isinstance(part, dict) and isinstance(value := part.get(key), str) else ""


def _lines_before_content(text: str) -> int:
    lines = (each.strip() for each in text.split("\n"))
    return next((number for number, each in enumerate(lines) if each and not each.startswith("#")), 0)


def _refuse(message: str, line: int) -> NoReturn:
    raise Invalid(Problem("manifest", message, line))
