"""Describes the keys of a foreign file format as a tree of rules, and reads a file by those rules.

A cluster.yml and a site's Kubernetes document both use it. Every key either yields a value or is reported.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from console.core.formats.yaml_reader import WORD_PLACEHOLDER, Item, placeholder_error
from console.core.values.problems import Invalid, Problem, suggestion
from console.site.apply.documents import Position, Report, is_unset

#: The placeholders of Jinja, Go, Terraform, ERB and the shell, and those that guides leave for the reader to fill in.
PLACEHOLDER = re.compile(r"\{\{.*\}\}|[$%]\{.*\}|\{%|<%|^\$[A-Za-z_]\w*$|^<[-\w .]+>$|" + WORD_PLACEHOLDER)
MAX_WARNINGS = 1000


@dataclass(frozen=True)
class Value:
    """A key whose value takes effect."""

    #: The path in the spec to copy the value to, if it needs no translation.
    target: str = ""
    #: For an older spelling, the path of the current one, relative to the same mapping.
    alias_of: str = ""
    #: Whether the value may contain what looks like a template's placeholder.
    is_free_text: bool = False


@dataclass(frozen=True)
class Ignored:
    """A key that has no effect, and gets a warning."""

    reason: str
    #: Values that need no warning, since Moorage does that anyway. RKE writes false and 0 for what is unset.
    silent_for: tuple[str, ...] = ("false", "0")


@dataclass(frozen=True)
class Unsupported:
    """A key that is an error, because ignoring it would build a different cluster than was meant."""

    reason: str


@dataclass(frozen=True)
class Section:
    """A mapping, or a list of mappings."""

    keys: Mapping[str, "Rule"]
    is_list: bool = False
    alias_of: str = ""

    def find(self, key: str) -> str:
        """Returns the known spelling of a key, or "". `kube-api`, `kube_api` and `kubeAPI` are the same key."""
        return next((name for name in self.keys if _normalize(name) == _normalize(key)), "")

    def paths_accepting(self, key: str, path: str = "") -> Iterator[str]:
        if self.find(key):
            yield path
        for name, rule in self.keys.items():
            if isinstance(rule, Section) and not rule.alias_of:
                yield from rule.paths_accepting(key, _join(path, name))


Rule = Value | Ignored | Unsupported | Section


@dataclass
class Values:
    """The values that a file sets, by their dotted paths in the current spelling. Unset values are left out."""

    report: Report
    top: Section
    items: dict[str, Item] = field(default_factory=dict)
    positions: dict[str, Position] = field(default_factory=dict)
    #: The spec path of each value whose rule has a target.
    targets: dict[str, str] = field(default_factory=dict)
    #: The paths of each list's entries, such as "nodes.0".
    entries: dict[str, list[str]] = field(default_factory=dict)
    placeholders: list[Problem] = field(default_factory=list)

    def __contains__(self, path: str) -> bool:
        return path in self.items

    def first_of(self, *paths: str) -> str:
        """Returns the first of these paths that is set, or an empty string."""
        return next((path for path in paths if path in self), "")

    def plain(self, path: str) -> Any:
        return self.items[path].plain() if path in self else None

    def text(self, path: str) -> str:
        value = self.plain(path)
        if isinstance(value, str | None):
            return (value or "").strip()
        self.error(path, "Expected one value.")
        return ""

    def texts(self, path: str) -> list[tuple[str, Position]]:
        """Returns the entries of a list. A single value counts as a list of one."""
        if path not in self:
            return []
        item = self.items[path]
        entries = item.value if isinstance(item.value, list) else [item]
        if any(isinstance(entry.value, list | dict) for entry in entries):
            self.error(path, "Expected a list of values.")
            return []
        name = self.position(path).field
        return [
            (str(entry.value).strip(), Position(name, entry.line)) for entry in entries if not is_unset(entry.value)
        ]

    def position(self, path: str) -> Position:
        """Returns the position of the path, or of its nearest ancestor that is in the file."""
        while path not in self.positions:
            path = path.rpartition(".")[0]
        return self.positions[path]

    def expected_position(self, path: str) -> Position:
        """Like `position`, but a missing path keeps its own name, and takes only its ancestor's line."""
        return self.positions.get(path) or Position(path, self.position(path).line)

    def warn(self, path: str, message: str) -> None:
        self.report.warn(self.position(path), message)

    def error(self, path: str, message: str) -> None:
        self.report.error(self.position(path), message)


def walk(item: Item, section: Section, path_in_file: str, report: Report) -> Values:
    """Reads a mapping by its rules. Raises Invalid for an unfilled template, whose other errors would be noise."""
    values = Values(report, section)
    _visit_mapping(item, section, "", Position(path_in_file, item.line), values)
    if values.placeholders:
        raise Invalid(*values.placeholders)
    return values


def _visit_mapping(item: Item, section: Section, path: str, position: Position, values: Values) -> None:
    values.positions.setdefault(path, position)
    if not isinstance(item.value, dict):
        values.placeholders += _placeholders(item, position.field)
        example = next(iter(section.keys))
        values.report.error(position, f"Expected keys with values here, such as `{example}`.")
        return
    for key, inner in item.value.items():
        here = Position(_join(position.field, key[:100]), inner.line)
        if len(values.report.warnings) > MAX_WARNINGS:
            raise Invalid(here.problem(f"More than {MAX_WARNINGS:,} keys have no effect. Is this a cluster.yml?"))
        name = section.find(key)
        if not name:
            values.report.warn(here, _unknown_key_message(key, section, values.top))
        elif not is_unset(inner.plain()):
            rule = section.keys[name]
            _visit(inner, rule, _join(path, getattr(rule, "alias_of", "") or name), here, values)


def _visit(item: Item, rule: Rule, path: str, position: Position, values: Values) -> None:
    report = values.report
    match rule:
        case Unsupported(reason):
            report.error(position, reason)
        case Ignored(reason, silent_for):
            if any(str(scalar.value).strip().lower() not in silent_for for scalar in _scalars(item)):
                report.warn(position, f"This has no effect: {reason}.")
        case Section(is_list=False):
            _visit_mapping(item, rule, path, position, values)
        case Section() if not isinstance(item.value, list):
            values.placeholders += _placeholders(item, position.field)
            report.error(position, "Expected a list, in which scalar entry starts with a hyphen.")
        case Section():
            values.positions.setdefault(path, position)
            entries = values.entries.setdefault(path, [])
            for number, entry in enumerate(item.value if isinstance(item.value, list) else ()):
                if not is_unset(entry.plain()):
                    entries.append(_join(path, len(entries)))
                    _visit_mapping(
                        entry, rule, entries[-1], Position(_join(position.field, number), entry.line), values
                    )
        case Value() if path in values and values.plain(path) != item.plain():
            report.error(position, f"This has a different value on line {values.positions[path].line}. Keep one.")
        case Value(target=target, is_free_text=is_free_text):
            if not is_free_text:
                values.placeholders += _placeholders(item, position.field)
            values.items[path], values.positions[path] = item, position
            if target:
                values.targets[path] = target


def _scalars(item: Item) -> Iterator[Item]:
    if isinstance(item.value, list | dict):
        for inner in item.value.values() if isinstance(item.value, dict) else item.value:
            yield from _scalars(inner)
    elif not is_unset(item.value):
        yield item


def _placeholders(item: Item, field: str) -> list[Problem]:
    texts = ((str(scalar.value)[:500].strip(), scalar.line) for scalar in _scalars(item))
    return [Problem(field, placeholder_error(text), line) for text, line in texts if PLACEHOLDER.search(text)]


def _unknown_key_message(key: str, section: Section, top: Section) -> str:
    near = suggestion(key, (name for name, rule in section.keys.items() if not getattr(rule, "alias_of", "")))
    if homes := [f"under `{home}`" if home else "at the top" for home in top.paths_accepting(key)]:
        where = f"{homes[0]}, or one like it" if len(homes) > 2 else " or ".join(homes)
        return f"This has no effect here. It belongs {where}: check its indentation."
    return f"This key is unknown, and has no effect.{near}"


def _join(*parts: object) -> str:
    return ".".join(str(part) for part in parts if part != "")


def _normalize(key: str) -> str:
    return re.sub("[-_]", "", key.lower())
