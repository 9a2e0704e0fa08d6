"""Goes through a cluster.yml by the table of its keys. Each is kept under its newest name, or is spoken of."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from console.core.formats.outline import WORD_BLANK, Item, unfilled
from console.core.values.problems import Invalid, Problem, suggestion
from console.site.apply.documents import Notes, Place, is_unset

from .table import Ignored, Rule, Section, Unsupported, Value, joined

#: The blanks of Jinja, Go, Terraform, ERB and the shell, and those that guides leave for the reader.
BLANK = re.compile(r"\{\{.*\}\}|[$%]\{.*\}|\{%|<%|^\$[A-Za-z_]\w*$|^<[-\w .]+>$|" + WORD_BLANK)
MAX_NOTES = 1000


@dataclass
class Values:
    """By their paths in the newest spelling. What is unset is not here."""

    notes: Notes
    top: Section
    items: dict[str, Item] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    targets: dict[str, str] = field(default_factory=dict)
    entries: dict[str, list[str]] = field(default_factory=dict)

    def __contains__(self, path: str) -> bool:
        return path in self.items

    def plain(self, path: str) -> Any:
        return self.items[path].plain() if path in self else None

    def text(self, path: str) -> str:
        if isinstance(value := self.plain(path), str | None):
            return (value or "").strip()
        self.refuse(path, "Expected one value.")
        return ""

    def texts(self, path: str) -> list[tuple[str, Place]]:
        """Of a list, or of one value that stands for a list."""
        item, place = self.items.get(path), self.place(path)
        listed = item.value if item and isinstance(item.value, list) else [item] if item else []
        if any(isinstance(each.value, list | dict) for each in listed):
            self.refuse(path, "Expected a list of values.")
            return []
        return [(str(each.value).strip(), Place(place.field, each.line)) for each in listed if not is_unset(each.value)]

    def place(self, path: str, option: str = "") -> Place:
        """Of as much of the path as the file has, unless an option stands in for it."""
        while path not in self.places:
            path = path.rpartition(".")[0]
        return Place(option, None) if option else self.places[path]

    def place_for(self, path: str) -> Place:
        """Where it is, or else its name with the line of what should hold it."""
        return self.places.get(path) or Place(path, self.place(path).line)

    def warn(self, path: str, message: str) -> None:
        self.notes.warnings.append(self.place(path).says(message))

    def refuse(self, path: str, message: str) -> None:
        self.notes.errors.append(self.place(path).says(message))


def walk(item: Item, section: Section, typed_path: str, notes: Notes) -> Values:
    """Raises Invalid for a template, whose other faults would only be noise."""
    values, blanks = Values(notes, section), list[Problem]()
    _mapping(item, section, "", Place(typed_path, item.line), values, blanks)
    if blanks:
        raise Invalid(*blanks)
    return values


def _mapping(item: Item, section: Section, path: str, place: Place, values: Values, blanks: list[Problem]) -> None:
    values.places.setdefault(path, place)
    if not isinstance(item.value, dict):
        blanks += _blanks(item, place.field)
        example = next(iter(section.keys))
        return values.notes.errors.append(place.says(f"Expected keys with values here, such as `{example}`."))
    for key, inner in item.value.items():
        here = Place(joined(place.field, key[:100]), inner.line)
        if len(values.notes.warnings) > MAX_NOTES:
            raise Invalid(here.says(f"More than {MAX_NOTES:,} keys have no effect. Is this a cluster.yml?"))
        if not (name := section.find(key)):
            values.notes.warnings.append(here.says(_unknown(key, section, values.top)))
        elif not is_unset(inner.plain()):
            rule = section.keys[name]
            _visit(inner, rule, joined(path, getattr(rule, "now", "") or name), here, values, blanks)


def _visit(item: Item, rule: Rule, path: str, place: Place, values: Values, blanks: list[Problem]) -> None:
    notes = values.notes
    match rule:
        case Unsupported(why):
            notes.errors.append(place.says(why))
        case Ignored(why, quiet):
            if any(str(each.value).strip().lower() not in quiet for each in _scalars(item)):
                notes.warnings.append(place.says(f"This has no effect: {why}."))
        case Section(is_list=False):
            _mapping(item, rule, path, place, values, blanks)
        case Section() if not isinstance(item.value, list):
            blanks += _blanks(item, place.field)
            notes.errors.append(place.says("Expected a list, in which each entry starts with a hyphen."))
        case Section():
            values.places.setdefault(path, place)
            entries = values.entries.setdefault(path, [])
            for number, entry in enumerate(item.value if isinstance(item.value, list) else ()):
                if not is_unset(entry.plain()):
                    entries.append(joined(path, len(entries)))
                    _mapping(entry, rule, entries[-1], Place(joined(place.field, number), entry.line), values, blanks)
        case Value() if path in values and values.plain(path) != item.plain():
            notes.errors.append(place.says(f"This is set otherwise on line {values.places[path].line}. Keep one."))
        case Value(target=target, is_free_text=is_free_text):
            blanks += () if is_free_text else _blanks(item, place.field)
            values.items[path], values.places[path] = item, place
            if target:
                values.targets[path] = target


def _scalars(item: Item) -> Iterator[Item]:
    if isinstance(item.value, list | dict):
        for inner in item.value.values() if isinstance(item.value, dict) else item.value:
            yield from _scalars(inner)
    elif not is_unset(item.value):
        yield item


def _blanks(item: Item, field: str) -> list[Problem]:
    texts = ((str(each.value)[:500].strip(), each.line) for each in _scalars(item))
    return [Problem(field, unfilled(text), line) for text, line in texts if BLANK.search(text)]


def _unknown(key: str, section: Section, top: Section) -> str:
    near = suggestion(key, (name for name, rule in section.keys.items() if not getattr(rule, "now", "")))
    if homes := [f"under `{home}`" if home else "at the top" for home in top.homes(key)]:
        where = f"{homes[0]}, or one like it" if homes[2:] else " or ".join(homes)
        return f"This has no effect here. It belongs {where}: check its indentation."
    return f"This key is unknown, and has no effect.{near}"
