"""Fills `!env NAME` and `!file PATH` into a file before it is sent, and keeps their values out of the output.

A console refuses these tags, so it never reads its own environment or files for a caller.
"""

import os
import re
from pathlib import Path
from typing import Any

from .errors import Misuse

MAX_BYTES = 1024 * 1024
MASK = "(secret)"
#: A shorter value is masked only where it stands alone, or it would be found in every other word.
MIN_PART_LENGTH = 6
#: A message may quote only the start of a value.
QUOTED_LENGTH = 40
TAGS = ("!env", "!file")


def read_text(path: Path) -> str:
    """Raises OSError or ValueError, with a message for the user."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise OSError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise ValueError(f"{path} is larger than 1 MiB.")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not in UTF-8.") from None


def locate(folder: Path, name: str) -> Path:
    try:
        return folder.absolute() / Path(name).expanduser()
    except RuntimeError:
        raise OSError(f"Cannot read {name}: there is no such user.") from None


class Secrets:
    def __init__(self, *, stand_in: str = "") -> None:
        """With `stand_in`, that replaces a value which cannot be read, for a command that needs only names."""
        self.stand_in = stand_in
        self.files: set[Path] = set()
        self._values: set[str] = set()

    def fill(self, text: str, file_name: str, folder: Path) -> str:
        """Each value goes in as one quoted line, so it cannot change the file's structure or its line numbers."""
        if not any(tag in text for tag in TAGS):
            return text
        import yaml

        pieces, end = [], 0
        events: Any = yaml.parse(text, yaml.CBaseLoader)
        try:
            for event in events:
                if getattr(event, "tag", None) not in TAGS:
                    continue
                value = self._value(event, f"{file_name}:{event.start_mark.line + 1}", folder)
                quoted = yaml.dump(value, default_style='"', width=1 << 30).strip()
                start, stop = event.start_mark.index, event.end_mark.index
                anchor = f"&{event.anchor} " if event.anchor else ""
                pieces += [text[end:start], anchor, quoted, "\n" * text.count("\n", start, stop)]
                end = stop
        except yaml.YAMLError:
            pass  # the console explains the fault, and it comes before any tag that is left
        return "".join([*pieces, text[end:]])

    def _value(self, event: Any, position: str, folder: Path) -> str:
        name = getattr(event, "value", "").strip()
        try:
            if not name:
                raise ValueError("Write `!env NAME` or `!file PATH`.")
            value = self._from_file(locate(folder, name)) if event.tag == "!file" else _from_environment(name)
            if not value.strip():  # an empty secret would leave the stored one as it is, and look like success
                raise ValueError(f"{name} is empty.")
        except (OSError, ValueError) as error:
            if self.stand_in:
                return self.stand_in
            raise Misuse(f"{position}: {error}") from None
        self._values.add(value.strip().lower())
        return value

    def _from_file(self, path: Path) -> str:
        self.files.add(path.resolve())
        text = read_text(path).replace("\r\n", "\n")
        return text if "\n" in text.rstrip("\n") else text.rstrip("\n")

    def hide_in_text(self, text: str) -> str:
        for value in self._values:
            text = re.sub(f"'{re.escape(value)}'", f"'{MASK}'", text, flags=re.I) if len(value) < 100 else text
        for part in sorted(self._parts(), key=len, reverse=True):
            rest = r"[^'\n]*" if len(part) == QUOTED_LENGTH else ""
            text = re.sub(re.escape(part) + rest, MASK, text, flags=re.I)
        return text

    def hide_in_pair(self, before: Any, after: Any) -> tuple[Any, Any]:
        """Masks each secret in `after`, and what stood in its place in `before`, which is the secret's last value."""
        return self._hide(before, after, self._parts()) if self._values else (before, after)

    def _hide(self, before: Any, after: Any, parts: set[str]) -> tuple[Any, Any]:
        if isinstance(after, dict):
            old = before if isinstance(before, dict) else {}
            pairs = {key: self._hide(old.get(key), value, parts) for key, value in after.items()}
            masked = {key: pairs[key][0] if key in pairs else self._hide(None, old[key], parts)[1] for key in old}
            return masked if old else before, {key: pair[1] for key, pair in pairs.items()}
        if isinstance(after, list):
            new = [self._hide(None, item, parts)[1] for item in after]
            if new == after or not isinstance(before, list):
                return self._hide(None, before, parts)[1], new
            # Items may have moved, so any that is gone may have held the last value.
            return [new[after.index(item)] if item in after else f"{MASK}, before" for item in before], new
        text = str(after).strip().lower()
        if after is not None and (text in self._values or any(part in text for part in parts)):
            return (MASK if before == after else f"{MASK}, before") if before is not None else None, MASK
        return before if before is None else self._hide(None, before, parts)[1], after

    def _parts(self) -> set[str]:
        lines = (line.strip() for value in self._values for line in value.splitlines())
        return {line[:QUOTED_LENGTH] for line in lines if len(line) >= MIN_PART_LENGTH}


def _from_environment(name: str) -> str:
    if name not in os.environ:
        raise ValueError(f"The environment variable {name[:80]} is not set.")
    if not re.fullmatch(r"[^\ud800-\udfff]*", os.environ[name]):
        raise ValueError(f"The environment variable {name[:80]} is not in UTF-8.")
    return os.environ[name]
