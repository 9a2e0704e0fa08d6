"""Splits and masks a manifest. Documents keep their original text, since re-serializing YAML can change its meaning."""

import re
from dataclasses import dataclass
from typing import Any, NoReturn

from console.core.formats import yaml
from console.core.values import names
from console.core.values.problems import Invalid, Problem

#: Stands for a Secret's content wherever a manifest is shown.
HIDDEN = "(hidden)"
_SEPARATOR = re.compile(r"^---(?=\s|$)", re.M)
# Avoids parsing the many large documents that hold no Secret.
_NAMES_SECRET = re.compile(r"\bkind\b\W+(?:\w+\W+)?Secret")


@dataclass(frozen=True)
class Document:
    kind: str
    name: str
    text: str


def split(manifest: str) -> list[Document]:
    """Return the manifest's documents. Raises Invalid if one is not a Kubernetes object."""
    yaml.load_all(manifest, "manifest")  # parsed as a whole first, for the size limits and for error line numbers
    documents, line = [], 1
    for text in _SEPARATOR.split(manifest):
        for obj in yaml.load_all(text, "manifest"):
            _check(obj, line + _lines_before_content(text))
            documents.append(Document(obj["kind"], _name(obj), text))
        line += text.count("\n")
    if not documents:
        raise Invalid(Problem("manifest", "The manifest holds no object."))
    return documents


def masked(manifest: str) -> str:
    """Return the manifest with a stub in place of each document that holds a Secret."""
    first, *others = _SEPARATOR.split(manifest)
    return "---".join([_stub(first).lstrip() or first, *(_stub(text) or text for text in others)])


def unmasked(manifest: str, stored: str) -> str:
    """Replace each stub with the stored document that it stands for. Raises Invalid if there is none."""
    if HIDDEN not in manifest:
        return manifest
    originals: dict[str, list[str]] = {}
    for text in _SEPARATOR.split(stored):
        originals.setdefault(_stub(text).strip(), []).append(text)
    parts, line = [], 1
    for text in _SEPARATOR.split(manifest):
        if not any(isinstance(obj, dict) and obj.get("data") == HIDDEN for obj in _parse(text)):
            parts.append(text)
        elif known := originals.get(stub := _stub(text).strip()):
            if _parse(text) != _parse(stub):
                _refuse("To change a hidden Secret, give all of it again.", line + _lines_before_content(text))
            original = known.pop(0)
            # Only the first document has no separator before it, and only the last may lack a line's end.
            parts.append(("\n" if parts and not original[:1].isspace() else "") + original.removesuffix("\n") + "\n")
        else:
            message = f"The content of '{_name(_parse(text)[0])}' is hidden, and none is stored. Give all of it."
            _refuse(message, line + _lines_before_content(text))
        line += text.count("\n")
    result = "---".join(parts)
    return stored if result.rstrip("\n") == stored.rstrip("\n") else result


def _check(obj: Any, line: int) -> None:
    if not isinstance(obj, dict):
        _refuse("Each document needs an apiVersion, a kind and a metadata.name.", line)
    name, is_list = _name(obj), _is_list(obj)
    given = {"an apiVersion": _text(obj, "apiVersion"), "a kind": _text(obj, "kind")}
    if missing := [what for what, value in {**given, "a metadata.name": name or is_list}.items() if not value]:
        subject = f"The {_text(obj, 'kind')[:80] or 'document'}" + (f" '{name[:80]}'" if name else "")
        _refuse(f"{subject} needs {' and '.join(missing)}.", line)
    if obj["kind"] == "CustomResourceDefinition" and not names.is_dns_name(name):
        _refuse("The name of a CustomResourceDefinition must be a DNS name.", line)
    if is_list:
        for item in obj["items"]:
            _check(item, line)


def _stub(text: str) -> str:
    """Return the stub for a document that holds a Secret, and an empty string for any other."""
    if not (HIDDEN in text or _NAMES_SECRET.search(text)):
        return ""
    for obj in _parse(text):
        if _holds_secret(obj):
            metadata = obj.get("metadata")
            identity = {key: _text(metadata, key) for key in ("name", "namespace") if _text(metadata, key)}
            head = {key: _text(obj, key) for key in ("apiVersion", "kind")}
            return "\n" + yaml.dump({**head, "metadata": identity, "data": HIDDEN})
    return ""


def _holds_secret(obj: Any) -> bool:
    if not isinstance(obj, dict):
        return False
    if obj.get("data") == HIDDEN:  # so that masking a stub changes nothing
        return True
    has_secret_item = _is_list(obj) and any(map(_holds_secret, obj["items"]))
    return has_secret_item or obj.get("kind") in ("Secret", "SecretList")


def _parse(text: str) -> list[Any]:
    """A document that cannot be read is left for `split` to refuse."""
    try:
        return yaml.load_all(text, "manifest")
    except Invalid:
        return []


def _is_list(obj: dict[str, Any]) -> bool:
    return _text(obj, "kind").endswith("List") and isinstance(obj.get("items"), list)


def _name(obj: dict[str, Any]) -> str:
    return _text(obj.get("metadata"), "name")


def _text(part: Any, key: str) -> str:
    return value if isinstance(part, dict) and isinstance(value := part.get(key), str) else ""


def _lines_before_content(text: str) -> int:
    lines = (line.strip() for line in text.split("\n"))
    return next((number for number, line in enumerate(lines) if line and not line.startswith("#")), 0)


def _refuse(message: str, line: int) -> NoReturn:
    raise Invalid(Problem("manifest", message, line))
