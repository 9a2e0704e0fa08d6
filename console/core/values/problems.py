"""The ways in which a write is refused. Pages, API and admin each show them in their own form."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

REQUIRED = "This field is required."
#: Checks stop at one more than this, and an answer lists no more.
MAX_PROBLEMS = 200
MAX_FIELD_LENGTH = 500


@dataclass(frozen=True)
class Problem:
    """`field` is a model field's name, followed by a dotted path where it holds nested settings."""

    field: str
    message: str
    line: int | None = None

    def __str__(self) -> str:
        return f"Line {self.line}: {self.message}" if self.line else self.message


class Invalid(Exception):
    def __init__(self, *problems: Problem) -> None:
        self.problems = capped(problems)
        super().__init__(" ".join(map(str, self.problems)))


class Conflict(Exception):
    """The request is sound, but not for the object as it is now."""


class Unavailable(Exception):
    """The request may be sound, but cannot be served now."""


class TooMany(Unavailable):
    """The user has used up their share."""


def capped(problems: Iterable[Problem]) -> list[Problem]:
    """Takes no more from a generator than it needs. A field's name can be the user's own, and of any length."""
    taken = [replace(each, field=each.field[:MAX_FIELD_LENGTH]) for each in islice(problems, MAX_PROBLEMS + 1)]
    if len(taken) > MAX_PROBLEMS:
        taken[-1] = Problem("", f"There are more than these {MAX_PROBLEMS}.")
    return taken


def suggestion(word: str, known: Iterable[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[close[0]]}'?" if close else ""


def unknown_field(name: str, known: Iterable[str]) -> str:
    return f"Unknown field.{suggestion(name, known)}"


def no_such(noun: str, name: object) -> str:
    """The one answer for what does not exist and for what belongs to someone else."""
    return f"There is no {noun} named '{str(name)[:253]}'."
