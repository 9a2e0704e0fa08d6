"""Shows a plan of any kind, and remembers its digest, so that `approve` approves what was shown."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .errors import Misuse
from .output import without_empty
from .storage import config_path, read_json, write_json

MAX_REMEMBERED = 200
MAX_INLINE_LENGTH = 100
FLAGS = {
    "snapshotFirst": "A snapshot of etcd is taken first.",
    "fromMoorage": "An update of Moorage caused this plan.",
    "changesSource": "The cluster changes its release source.",
    "interruptsAPI": "the Kubernetes API is unavailable meanwhile",
}
TITLES = {"unrehearsed": "Not checked against the cluster", "replace": "Replace, in these batches"}
#: The first of these that an entry has is its heading.
HEADINGS = ("title", "name", "cluster", "pool", "part")


def render(plan: dict[str, Any]) -> str:
    """A key that this has never heard of is shown too, since nobody should approve what they were not shown."""
    return "\n".join(_lines(without_empty({key: value for key, value in plan.items() if key != "digest"})))


def _lines(data: dict[str, Any]) -> Iterator[str]:
    for key, value in data.items():
        title = TITLES.get(key) or _words(key).capitalize()
        if value is True:
            yield FLAGS.get(key, title)
        elif isinstance(value, dict):
            is_by_name = key == "changes"  # its keys are the names of nodes
            inner = [f"{name}: {_inline(each)}" for name, each in value.items()] if is_by_name else _lines(value)
            yield from _section(title, list(inner))
        elif isinstance(value, list):
            is_ordered = key in ("steps", "waves", "replace")
            entries = (_entry(item, f"{number}." if is_ordered else "-") for number, item in enumerate(value, 1))
            yield from _section(title, [line for entry in entries for line in entry])
        elif value:
            yield f"{title}: {value}"


def _section(title: str, lines: list[str]) -> list[str]:
    return [f"{title}:", *(f"  {line}" for line in lines)] if lines else []


def _entry(item: Any, bullet: str) -> list[str]:
    if not isinstance(item, dict):
        return [f"{bullet} {_inline(item)}"]
    key = next((key for key in HEADINGS if isinstance(item.get(key), str)), "")
    rest = {name: value for name, value in item.items() if name != key}
    facts = "; ".join(_fact(name, value) for name, value in rest.items() if value)
    if all(map(_is_flat, rest.values())) and len(facts) <= MAX_INLINE_LENGTH:
        return [f"{bullet} " + ": ".join(filter(None, (item.get(key), facts)))]
    first, *others = [*filter(None, [item.get(key)]), *_lines(rest)] or [""]
    return [f"{bullet} {first}", *(" " * (len(bullet) + 1) + line for line in others)]


def _fact(key: str, value: Any) -> str:
    return FLAGS.get(key, _words(key)) if value is True else f"{_words(key)} {_inline(value)}"


def _is_flat(value: Any) -> bool:
    return not any(isinstance(each, dict | list) for each in (value if isinstance(value, list) else [value]))


def _inline(value: Any) -> str:
    return ", ".join(map(_inline, value)) if isinstance(value, list) else str(value)


def _words(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).lower()


def last_shown(uid: str) -> str:
    return str(read_json(_path()).get(uid, ""))


def remember(uid: str, digest: str) -> None:
    """An empty digest forgets. With a home that cannot be written, `approve` asks for the digest instead."""
    with suppress(Misuse):
        stored = read_json(_path())
        digests = {key: value for key, value in stored.items() if key != uid} | ({uid: digest} if digest else {})
        if digests != stored:
            write_json(_path(), dict(list(digests.items())[-MAX_REMEMBERED:]))


def _path() -> Path:
    return config_path().with_name("shown-plans.json")
