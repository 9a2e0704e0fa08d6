"""A wanted version is a floor, since clouds also upgrade by themselves. `1.34` is met by any 1.34.x."""

import re
from typing import Annotated

from pydantic import AfterValidator


def tidy(text: str) -> str:
    text = text.strip().removeprefix("v")
    if text and not re.fullmatch(r"1\.[0-9]{1,3}(\.[0-9]{1,3}(-gke\.[0-9]{1,9})?)?", text):
        raise ValueError("Enter a version such as 1.34 or 1.34.1.")
    return text


Version = Annotated[str, AfterValidator(tidy)]


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", version)))


def is_behind(running: str, wanted: str) -> bool:
    return numbers(running) < numbers(wanted)


def exceeds(version: str, limit: str) -> bool:
    """As far as the limit is spelt out."""
    return bool(limit) and numbers(version)[: len(numbers(limit))] > numbers(limit)


def for_nodes(wanted: str, control_plane: str) -> str:
    """A cloud would take `1.34` for its newest patch, which may be ahead of the control plane's."""
    return control_plane if numbers(control_plane)[: len(numbers(wanted))] == numbers(wanted) else wanted


def node_obstacle(running: str, wanted: str, control_plane: str) -> str:
    """Why a pool cannot go there. Empty if it can."""
    if exceeds(wanted, control_plane):
        return f"Nodes cannot be newer than the control plane, at {control_plane}."
    return f"The pool runs {running}, and Moorage does not take nodes back." * exceeds(running, wanted)


def obstacle(running: str, wanted: str) -> str:
    """Why a control plane cannot go there. Empty if it can."""
    if not (running and wanted):
        return ""
    if exceeds(running, wanted):
        return f"The control plane runs {running}, and cannot go back."
    if numbers(wanted)[1] > (following := numbers(running)[1] + 1):
        return f"The control plane runs {running}, and moves one minor version at a time. Go to 1.{following} first."
    return ""
