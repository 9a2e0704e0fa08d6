"""Reads the files and folders of `-f` into the one text that is applied, and traces its lines back to them."""

import json
import re
import sys
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from console.core.values.problems import Invalid

from .errors import Failure, Misuse
from .secrets import Secrets

MAX_BYTES = 5 * 1024 * 1024
MAX_VALUES = 500_000
SUFFIXES = (".yaml", ".yml", ".json")
# Matches escaped backslashes too, so that what follows them is not taken for an escape.
_SURROGATES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w", re.I)


@dataclass(frozen=True)
class File:
    name: str
    text: str

    def documents(self) -> list[Any]:
        """Returns its objects, with lists flattened."""
        from console.core.formats.yaml_reader import Reader

        try:
            return [obj for item in Reader("", MAX_VALUES).read(self.text) for obj in _flatten(item.plain())]
        except Invalid as invalid:
            problem = invalid.problems[0]
            raise Failure(f"{self.name}:{problem.line or 1}: error: {problem.message}") from None


class Files:
    def __init__(self, names: Sequence[str], secrets: Secrets | None = None) -> None:
        self.secrets = secrets or Secrets()
        self.files: list[File] = []
        texts, size = {}, 0
        for name in dict.fromkeys(found for given in names for found in _expand(given)):
            texts[name] = _read(name)
            size += len(texts[name])
            _check_size(size)
        filled = {name: self.secrets.fill(text, name, Path(name).parent) for name, text in texts.items()}
        for name, text in filled.items():
            # A folder may hold a kubeconfig or a key in JSON that a manifest reads with !file.
            if name in names or Path(name).resolve() not in self.secrets.files:
                self.files.append(File(name, text))
        self._first_lines = [1]

    def joined(self, *, allow_empty: bool) -> bytes:
        """Checks each of several files first, so that an open quote in one cannot swallow the next."""
        if len(self.files) == 1:
            return self.files[0].text.encode()
        parts = []
        self._first_lines = [2]
        for file in self.files:
            is_empty = not file.documents()
            if is_empty and not allow_empty:
                raise Failure(f"{file.name} holds no object, so all that it had would be pruned. Remove the file.")
            parts.append("" if is_empty else _as_yaml_documents(file.text))
            self._first_lines.append(self._first_lines[-1] + parts[-1].count("\n"))
        content = "".join(parts).encode()
        _check_size(len(content))
        return content

    def position(self, line: int | None) -> str:
        if not line:
            return self.files[0].name if len(self.files) == 1 else ""
        index = min(bisect_right(self._first_lines, line) or 1, len(self.files)) - 1
        return f"{self.files[index].name}:{line - self._first_lines[index] + 1}"

    def with_positions(self, message: str) -> str:
        if len(self.files) == 1:
            return message
        return re.sub(r"\bon line (\d+)", lambda match: f"at {self.position(int(match[1]))}", message)


def _expand(name: str) -> list[str]:
    if not name:
        raise Misuse("The name of a file is empty.")
    if name == "-" or not Path(name).is_dir():
        return [name]
    found = list(_walk(Path(name), set()))
    if not found:
        raise Misuse(f"{name} holds no file that ends in {', '.join(SUFFIXES)}.")
    return found


def _walk(folder: Path, seen: set[Path]) -> Iterator[str]:
    """Unlike a glob, it fails on a folder that cannot be read, whose objects would otherwise be pruned."""
    seen.add(folder.resolve())
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise Misuse(f"Cannot read {folder}: {error.strerror}.") from None
    for entry in entries:
        if entry.is_dir():
            yield from () if entry.resolve() in seen else _walk(entry, seen)
        elif entry.suffix.lower() in SUFFIXES:
            yield str(entry)


def _read(name: str) -> str:
    try:
        if name == "-":
            content = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with Path(name).open("rb") as file:
                content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Misuse(f"Cannot read {name}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise Failure(f"{name}: error: The file is larger than 5 MiB.")
    try:
        return re.sub(r"(?m)^\ufeff", "", re.sub(r"\r\n?", "\n", content.decode()))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Failure(f"{name}:{line}: error: The file is not in UTF-8. Save it as UTF-8.") from None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise Failure("Together, the files are larger than 5 MiB.")


def _as_yaml_documents(text: str) -> str:
    """Returns text that can follow other documents in a stream, with each of its lines one further down."""
    decoder, values, end = json.JSONDecoder(parse_int=str), [], 0
    try:
        while gap := re.compile(r"\s*(?=[{\[])").match(text, end):
            end = decoder.raw_decode(text, gap.end())[1]
            values.append((gap[0].count("\n"), _SURROGATES.sub(_as_yaml_escape, text[gap.end() : end])))
    except ValueError:
        values = []
    if values and not text[end:].strip():
        text = "".join("\n" * max(lines, bool(index)) + f"--- {value}" for index, (lines, value) in enumerate(values))
    has_directive = re.match(r"(?:[ \t]*(?:#.*)?\n)*%", text)
    return f"{'' if has_directive else '---'}\n{text}\n...\n"


def _as_yaml_escape(match: re.Match[str]) -> str:
    return "\\U{:08x}".format(ord(json.loads(f'"{match[0]}"')))


def _flatten(value: Any) -> Iterator[Any]:
    if isinstance(value, dict) and "items" in value and str(value.get("kind") or "List").endswith("List"):
        value = value["items"]
    if isinstance(value, list):
        for inner in value:
            yield from _flatten(inner)
    elif value:
        yield value
