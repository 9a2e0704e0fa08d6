"""Merges an edit with what someone else changed meanwhile."""

from dataclasses import dataclass
from typing import Any

from .text import dump

ABSENT: Any = object()


@dataclass(frozen=True)
class Clash:
    """A field that both sides changed. The merge has the editor's value."""

    path: str
    mine: str
    theirs: str


def merge(base: Any, mine: Any, theirs: Any) -> tuple[Any, list[Clash]]:
    clashes: list[Clash] = []
    return _merge(base, mine, theirs, (), clashes), clashes


def _merge(base: Any, mine: Any, theirs: Any, path: tuple[str, ...], clashes: list[Clash]) -> Any:
    if mine in (base, theirs):
        return theirs
    if theirs == base:
        return mine
    sides = [
        _by_key(side)
        for side in (type(mine)() if base is ABSENT and isinstance(mine, dict | list) else base, mine, theirs)
    ]
    old, own, other = sides
    if old is None or own is None or other is None or type(mine) is not type(theirs):
        clashes.append(Clash(".".join(path), _as_text(mine), _as_text(theirs)))
        return mine
    merged = {}
    for key in {**own, **other}:
        value = _merge(old.get(key, ABSENT), own.get(key, ABSENT), other.get(key, ABSENT), (*path, key), clashes)
        if value is not ABSENT:
            merged[key] = value
    return merged if isinstance(mine, dict) else list(merged.values())


def _by_key(value: Any) -> dict[str, Any] | None:
    """A list of things with distinct names, such as containers, merges as a mapping does."""
    if isinstance(value, list) and all(isinstance(item, dict) and isinstance(item.get("name"), str) for item in value):
        named = {item["name"]: item for item in value}
        return named if len(named) == len(value) else None
    return value if isinstance(value, dict) else None


def _as_text(value: Any) -> str:
    return "(removed)" if value is ABSENT else dump(value).removesuffix("...\n").strip()
