"""Objects that no reconciler acts on, so that a write to one would be accepted and never done."""

from collections.abc import Callable
from typing import Literal

from console.core.models import Resource
from console.core.values.problems import Conflict

#: "change" is any action or deletion, "fill" the creation of a part, and "save" a new or edited spec.
Write = Literal["view", "change", "fill", "save"]

#: Each says why an object takes no write now, or gives "".
rules: list[Callable[[Resource], str]] = []


def reason(obj: Resource, write: Write) -> str:
    """What is only a record can still be deleted, or taken back."""
    if write == "view" or (write == "change" and obj.is_only_a_record):
        return ""
    return next(filter(None, (rule(obj) for rule in rules)), "")


def refuse(obj: Resource, write: Write) -> None:
    if why := reason(obj, write):
        raise Conflict(why)
