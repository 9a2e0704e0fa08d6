"""Kubernetes versions. Cluster API wants each spelt out in full."""

import re
from collections.abc import Iterable

FULL = r"1\.[0-9]{1,3}\.[0-9]{1,3}(?:[-+][-+.0-9A-Za-z]{1,20})?"


def complete(typed: str, known: Iterable[str]) -> str:
    """For `1.34`, the first of the known versions that is one. Raises ValueError."""
    typed = typed.strip().removeprefix("v")
    if not typed or re.fullmatch(FULL, typed):
        return typed
    for version in (each.removeprefix("v") for each in known):
        if re.fullmatch(FULL, version) and "{}.{}".format(*_numbers(version)) == typed:
            return version
    raise ValueError("Enter a version in full, such as 1.34.3.")


def named_in(manifest: str) -> list[str]:
    return re.findall(rf"\bversion: [\"']?v?({FULL})", manifest)


def are_same(one: str, other: str) -> bool:
    """A managed control plane reports `v1.34.1-eks.5` for `v1.34`."""
    return all(left == right for left, right in zip(_numbers(one), _numbers(other), strict=False))


def obstacle(running: str, wanted: str) -> str:
    """Why a control plane cannot go there. Empty if it can."""
    now, then = _numbers(running), _numbers(wanted)
    if len(now) < 2 or len(then) < 2 or are_same(running, wanted):
        return ""
    if then < now:
        return f"The control plane runs {running}, and cannot go back to {wanted}."
    if then[1] > now[1] + 1:
        return f"The control plane runs {running}, and moves one minor version at a time. Go to 1.{now[1] + 1} first."
    return ""


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]{1,9}", version)[:3]))
