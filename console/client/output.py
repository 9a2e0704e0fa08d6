"""Writes to the terminal. Results go to standard output, and everything else to standard error."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

# Control characters, which could rewrite the screen, and those that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
GAP = "   "


def safe(text: str) -> str:
    return _UNSAFE.sub("?", text)


def out(text: str) -> None:
    print(safe(text), flush=True)


def note(text: str) -> None:
    print(safe(text), file=sys.stderr, flush=True)


def as_yaml(data: Any) -> str:
    import yaml

    text: str = yaml.dump(data, Dumper=_dumper(), sort_keys=False, allow_unicode=True, width=1 << 20)
    return text.removesuffix("\n")


def as_data(data: Any, form: str) -> str:
    return json.dumps(data, indent=2) if form == "json" else as_yaml(data)


def widths_of(rows: Iterable[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def aligned(row: Sequence[str], widths: Sequence[int]) -> str:
    return GAP.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = widths_of(rows)
    return "\n".join(aligned(row, widths) for row in rows)


def dig(data: Any, path: str) -> Any:
    """Returns the value at a dotted path, or None."""
    for key in path.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data


def without_empty(data: Any) -> Any:
    if isinstance(data, dict):
        inner = {key: without_empty(value) for key, value in data.items()}
        return {key: value for key, value in inner.items() if value not in (None, "", [], {})}
    return list(map(without_empty, data)) if isinstance(data, list) else data


@cache
def _dumper() -> Any:
    import yaml

    class Dumper(yaml.CSafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    def represent(dumper: Any, text: str) -> Any:
        style = "|" if "\n" in text else None
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"' if _UNSAFE.search(text) else style)

    Dumper.add_representer(str, represent)
    return Dumper
