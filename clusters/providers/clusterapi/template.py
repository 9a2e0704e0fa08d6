"""Reads a clusterctl template.

clusterctl pastes values into the text. Here a mark stands in for each while the YAML is parsed, so that a value can
never be more than a part of one scalar.
"""

import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from console.core.formats import yaml
from console.core.values.problems import Invalid, Problem

#: With values put in and aliases followed.
MAX_CHARACTERS = 4 * yaml.MAX_BYTES
_EXPRESSION = re.compile(
    r"""\$\$ | \$\{ (?: \s*+ (?P<name>\w++) \s*+ (?:
        (?: :=|:-|= ) (?P<default> (?: [^{}] | \{[^{}]*+\} )*+ )
        | / (?P<all>/)? (?P<old>[^/{}$*?\\\[]++) / (?P<new>[^{}$]*+)
    )? \} )?""",
    re.VERBOSE | re.ASCII,
)


@dataclass(frozen=True)
class Filled:
    documents: list[Any]
    used: set[str]
    missing: set[str]


class _Unquoted(str):
    pass


class _Constructor(SafeConstructor):
    def construct_text(self, node: Any) -> str:
        value = str(self.construct_scalar(node))
        return value if node.style else _Unquoted(value)

    def construct_whole_number(self, node: Any) -> Any:
        return node.value if ":" in node.value else self.construct_yaml_int(node)  # Kubernetes has no base 60


for _tag in ("str", "timestamp", "binary", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", _Constructor.construct_text)
_Constructor.add_constructor("tag:yaml.org,2002:int", _Constructor.construct_whole_number)


def fill(text: str, values: Mapping[str, str] | None, field: str) -> Filled:
    """With no values, `${…}` is plain text. Raises Invalid, and never quotes the text."""
    filler = _Filler(values or {}, field)
    marked = text if values is None else filler.mark(text)
    yaml.load_all(marked, field)  # for its limits, and for the line of a mistake
    reader = YAML(typ="safe", pure=True)
    reader.Constructor, reader.version = _Constructor, (1, 1)  # as kubectl reads `yes` and `0644`
    try:
        parsed = [each for each in reader.load_all(marked) if each is not None]
    except (YAMLError, TypeError, ValueError, KeyError):
        raise filler.invalid("This holds a value or a key that Kubernetes cannot read.") from None
    return Filled(filler.finish(parsed), filler.used, filler.missing)


class _Filler:
    def __init__(self, values: Mapping[str, str], field: str) -> None:
        self.values, self.field = values, field
        self.prefix = f"v{secrets.token_hex(8)}x"
        self.pattern = re.compile(rf"{self.prefix}([0-9]+)x")
        self.marks: list[re.Match[str]] = []
        self.used, self.missing = set[str](), set[str]()
        self.room = MAX_CHARACTERS

    def invalid(self, message: str, line: int | None = None) -> Invalid:
        return Invalid(Problem(self.field, message, line))

    def mark(self, text: str) -> str:
        return _EXPRESSION.sub(self._mark_one, text)

    def finish(self, value: Any) -> Any:
        if isinstance(value, dict):
            pairs = {self._text(_as_key(key)): self.finish(inner) for key, inner in value.items()}
            if len(pairs) < len(value):
                raise self.invalid("With the variables put in, a key appears twice in one mapping.")
            return pairs
        if isinstance(value, list):
            return list(map(self.finish, value))
        if isinstance(value, str):
            is_whole = isinstance(value, _Unquoted) and self.pattern.fullmatch(value)
            return _typed(self._text(value)) if is_whole else self._text(value)
        if value is None or (isinstance(value, int | float) and abs(value) < 2**63):
            return value
        raise self.invalid("This holds a value that JSON cannot carry.")

    def _mark_one(self, found: re.Match[str]) -> str:
        if found[0] == "$$":
            return "$"
        if not (name := found["name"]):
            known = "${NAME}, ${NAME:=default} and ${NAME/old/new}"
            line = found.string.count("\n", 0, found.start()) + 1
            raise self.invalid(f"Moorage reads {known}. For a plain ${{, write $${{.", line)
        self.used.add(name)
        if found["default"] is not None and not self.values.get(name):
            return self.mark(found["default"])  # the template's own text, which may be a list
        self.marks.append(found)
        return f"{self.prefix}{len(self.marks) - 1}x"

    def _text(self, marked: str) -> str:
        self._spend(len(marked))
        if re.search("[\x00\ud800-\udfff]", marked):
            raise self.invalid("This holds an escape that stands for no character.")
        return str(self.pattern.sub(self._value, marked))

    def _value(self, mark: re.Match[str]) -> str:
        found = self.marks[int(mark[1])]
        if found["name"] not in self.values:
            self.missing.add(found["name"])
            return mark[0]
        value = self.values[found["name"]]
        if not found["old"]:
            self._spend(len(value))
            return value
        self._spend(len(value) + value.count(found["old"]) * len(found["new"]))
        return value.replace(found["old"], found["new"], -1 if found["all"] else 1)

    def _spend(self, characters: int) -> None:
        self.room -= characters
        if self.room < 0:
            raise self.invalid("With its variables and aliases put in, this is larger than 4 MiB.")


def _as_key(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def _typed(value: str) -> str | int | bool | None:
    """For `replicas: ${COUNT}`."""
    if re.fullmatch("0|-?[1-9][0-9]{0,17}", value):
        return int(value)
    return {"true": True, "false": False, "": None}.get(value, value)
