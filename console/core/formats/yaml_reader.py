"""Reads YAML or JSON into values that keep their original text and their line number.

It builds on libyaml's events, so reading stops as soon as a limit is exceeded. Errors never quote a value, since it may
be a secret.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from console.core.values.problems import Invalid, Problem

MAX_DEPTH = 40
#: A string counts as one more value for every so many characters, or aliases could multiply a long one.
CHARACTERS_PER_VALUE = 100
UNFILLED = "This is a template that has not been filled in. Give what comes out of it instead."
#: Placeholders as Windows and sed scripts write them. %C3%A9 is no placeholder, but part of a URL.
WORD_PLACEHOLDER = r"%[A-Za-z_]\w*%(?![0-9A-Fa-f]{2})|@[A-Z][A-Z0-9_]*@|\b__[A-Z][A-Z0-9_]*__\b"
TEMPLATE_MARK = re.compile(rf"\{{\{{|\{{%|[$%]\{{|<%|{WORD_PLACEHOLDER}")
#: Only these placeholders are quoted in an error. A looser match could be part of a secret.
_NAMED_PLACEHOLDER = re.compile(
    rf"\{{\{{ *[\w.]+ *\}}\}}|\$\{{[\w.]+\}}|^\$[A-Za-z_]\w*$|^<[-\w .]+>$|{WORD_PLACEHOLDER}"
)

_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = {"!", *(_TAG + name for name in ("str", "int", "float", "timestamp", "binary", "value"))}
_TAGS = {None, *_TEXT_TAGS, *(_TAG + name for name in ("bool", "null", "map", "seq", "merge"))}
_NULLS = ("", "~", "null", "Null", "NULL")
_FLAGS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_COMMON_MISTAKES = {
    r" *\t": "it is indented with a tab, where YAML takes only spaces",
    r"( *|[^:]*:)\xa0": "it has a no-break space, as text from a web page may",
    r"```": "remove the lines of backticks around it",
    r" *(//|/\*)": "a comment starts with #",
}
# Characters that JSON allows in a string, but YAML refuses or reads as a line break. Escaped backslashes match too, so
# that what follows them is not taken for an escape.
_ONLY_JSON = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|[\x7f-\x9f\u2028\u2029\ufffe\uffff]", re.I)


def placeholder_error(text: str) -> str:
    """Return the error message for an unrendered template. It names the placeholder, if that has a name."""
    placeholder = _NAMED_PLACEHOLDER.search(text[:500])
    return f"{UNFILLED} The blank is {placeholder[0][:80]}." if placeholder else UNFILLED


@dataclass(slots=True)
class Item:
    """A YAML node. A scalar stays text, so that the version 1.30 does not become 1.3."""

    value: "str | list[Item] | dict[str, Item] | None"
    #: For a value in a mapping, the line of its key.
    line: int
    #: Whether the scalar is unquoted and untagged.
    is_bare: bool = False
    #: The number of values and the depth, with aliases expanded.
    size: int = 1
    height: int = 1

    def plain(self, *, flags: bool = False) -> Any:
        """Convert to dicts, lists, text and None. With `flags`, a bare true or false becomes a bool."""
        if isinstance(self.value, dict):
            return {key: item.plain(flags=flags) for key, item in self.value.items()}
        if isinstance(self.value, list):
            return [item.plain(flags=flags) for item in self.value]
        return _FLAGS.get(self.value, self.value) if flags and self.is_bare and self.value else self.value

    def get(self, key: str) -> "Item | None":
        """Look up a key in any letter case, as Go does."""
        pairs = self.value if isinstance(self.value, dict) else {}
        return pairs.get(key) or next((item for name, item in pairs.items() if name.lower() == key.lower()), None)

    def text(self, key: str) -> str:
        item = self.get(key)
        return item.value.strip() if item and isinstance(item.value, str) else ""

    def line_of(self, path: str) -> int:
        """Return the line of the longest prefix of a dotted path that exists. A key may itself contain dots."""
        inner = dict(enumerate(self.value)) if isinstance(self.value, list) else self.value
        if isinstance(inner, dict):
            for key, item in inner.items():
                if f"{path}.".lower().startswith(f"{key}.".lower()):
                    return item.line_of(path[len(str(key)) + 1 :])
        return self.line


@dataclass
class Reader:
    #: The `field` of the problems that it reports.
    source: str
    max_values: int
    max_documents: int | None = None
    #: Keys that were given twice. The first value is used, so that the rest of the file can be checked too.
    duplicates: list[Problem] = field(default_factory=list)

    _size: int = 0
    _offset: int = 0
    _anchors: dict[str, Item | None] = field(default_factory=dict)

    def read(self, text: str) -> list[Item]:
        """Return the documents that are not empty. Raises Invalid."""
        text = re.sub(r"(?m)^\ufeff", "", re.sub(r"\r\n?", "\n", text))  # concatenated files each have a BOM
        documents: list[Item] = []
        for self._offset, part in _json_values(text) or [(0, text)]:
            try:
                for document in self._documents(yaml.parse(part, yaml.CBaseLoader)):
                    documents.append(document)
                    if self.max_documents and len(documents) > self.max_documents:
                        raise self._error(f"The file holds more than {self.max_documents:,} objects.")
            except (yaml.YAMLError, UnicodeError) as error:
                raise self._syntax_error(error, part) from None
        return documents

    def _documents(self, events: Iterator[Any]) -> Iterator[Item]:
        for event in events:
            if isinstance(event, yaml.NodeEvent) and (document := self._item(event, events, 1)).value is not None:
                yield document

    def _item(self, event: Any, events: Iterator[Any], depth: int) -> Item:
        line, size_before = self._offset + event.start_mark.line + 1, self._size
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), line, depth)
        if event.tag not in _TAGS:
            raise self._error("This is not valid YAML: it holds a tag that cannot be read.", line)
        if isinstance(event, yaml.ScalarEvent):
            if "\x00" in event.value:
                raise self._error("The file holds a null character.", line)
            self._count(1 + len(event.value) // CHARACTERS_PER_VALUE, depth)
            is_bare = not event.style and event.tag not in _TEXT_TAGS
            item = Item(None if is_bare and event.value in _NULLS else event.value, line, is_bare)
        else:
            self._count(1, depth)
            if event.anchor:
                self._anchors[event.anchor] = None
            inner = []
            while not isinstance(following := next(events), yaml.CollectionEndEvent):
                inner.append(self._item(following, events, depth + 1))
            item = Item(self._mapping(inner) if isinstance(event, yaml.MappingStartEvent) else inner, line)
            item.height += max((child.height for child in inner), default=0)
        item.size = self._size - size_before
        if event.anchor:
            self._anchors[event.anchor] = item
        return item

    def _alias(self, anchor: str, line: int, depth: int) -> Item:
        if anchor not in self._anchors:
            raise self._error("This is not valid YAML: an alias comes before its anchor, or has none.", line)
        item = self._anchors[anchor]
        if item is None:  # the alias is inside its own anchor
            raise self._too_deep()
        self._count(item.size, depth + item.height - 1)
        return replace(item, line=line)

    def _mapping(self, inner: list[Item]) -> dict[str, Item]:
        own: dict[str, Item] = {}
        merged: dict[str, Item] = {}
        for key, item in zip(inner[::2], inner[1::2], strict=True):
            if isinstance(key.value, list | dict):  # YAML reads `{{ name }}` as such a key
                if isinstance(key.value, list):
                    raise self._error("This is not valid YAML: a key is a list.", key.line)
                raise self._error(placeholder_error("{{ " + " ".join(key.value) + " }}"), key.line)
            if key.is_bare and key.value == "<<":
                for source in item.value if isinstance(item.value, list) else [item]:
                    if not isinstance(source.value, dict):
                        raise self._error("This is not valid YAML: only a mapping can be merged.", key.line)
                    merged = source.value | merged
            elif (name := key.value or "") in own:
                message = f"A key appears twice in one mapping: {name[:80]!r} is here, and on line {own[name].line}."
                self.duplicates.append(Problem(self.source, message, key.line))
            else:
                own[name] = item if item.line == key.line else replace(item, line=key.line)
        return merged | own

    def _count(self, size: int, depth: int) -> None:
        self._size += size
        if depth > MAX_DEPTH:
            raise self._too_deep()
        if self._size > self.max_values:
            raise self._error(f"The file holds more than {self.max_values:,} values.")

    def _too_deep(self) -> Invalid:
        return self._error(f"The file is nested more than {MAX_DEPTH} deep.")

    def _syntax_error(self, error: Exception, text: str) -> Invalid:
        if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
            before = text.encode(errors="replace")[: getattr(error, "position", getattr(error, "start", 0))]
            line = self._offset + before.count(b"\n") + 1
            return self._error("This is not valid YAML: it holds a character that cannot be read.", line)
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and has a limit of its own
            return self._too_deep()
        lines, number = text.split("\n"), error.problem_mark.line
        for index in (number, *([error.context_mark.line] if error.context_mark else ())):
            if TEMPLATE_MARK.search(text_of_line := "".join(lines[index : index + 1])):
                return self._error(placeholder_error(text_of_line), self._offset + index + 1)
        for index in (number, number - 1):  # the parser often fails only on the next line
            for pattern, cause in _COMMON_MISTAKES.items():
                if re.match(pattern, "".join(lines[index : index + 1])):
                    return self._error(f"This is not valid YAML: {cause}.", self._offset + index + 1)
        cause = str(error.problem)[:90]
        return self._error(f"This is not valid YAML: {cause}.", self._offset + number + 1)

    def _error(self, message: str, line: int | None = None) -> Invalid:
        return Invalid(Problem(self.source, message, line))


def _json_values(text: str) -> list[tuple[int, str]]:
    """Split concatenated JSON values into (lines before it, text as YAML). Returns [] for anything but JSON."""
    decoder, start = json.JSONDecoder(parse_int=str), re.compile(r"\s*(?=[{\[])|\s*\Z")
    parts, end, lines = list[tuple[int, str]](), 0, 0
    while gap := start.match(text, end):
        if gap.end() == len(text):
            return parts
        try:
            end = decoder.raw_decode(text, gap.end())[1]
        except (ValueError, RecursionError):
            break
        part, lines = text[gap.end() : end], lines + gap[0].count("\n")
        parts.append((lines, _ONLY_JSON.sub(_escaped, part)))
        lines += part.count("\n")
    return []


def _escaped(match: re.Match[str]) -> str:
    character = json.loads(f'"{match[0]}"', strict=False)
    return f"\\U{ord(character):08x}"
