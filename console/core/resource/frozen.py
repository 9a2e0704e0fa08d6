"""Refuses writes to objects that no reconciler acts on, since such a write would be accepted and never applied."""

from collections.abc import Callable
from typing import Literal

from console.core.models import Resource
from console.core.values.problems import Conflict

#: "change" is any action or deletion, "fill" the creation of a child, and "save" a new or edited spec.
Write = Literal["view", "change", "fill", "save"]

#: An app appends its rules here. A rule returns why the object accepts no write now, or "" if it does.
rules: list[Callable[[Resource], str]] = []


def reason(obj: Resource, write: Write) -> str:
    """Return why this write is refused, or "". An object that Moorage no longer manages can be deleted or adopted."""
    if write == "view" or (write == "change" and obj.is_unmanaged):
        return ""
    return next(filter(None, (rule(obj) for rule in rules)), "")


def refuse(obj: Resource, write: Write) -> None:
    if message := reason(obj, write):
        raise Conflict(message)
