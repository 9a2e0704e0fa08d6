"""The ways in which a write is refused. Pages, API and admin each show them in their own form."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

REQUIRED = "This field is required."
#: A response lists at most this many problems, and validation stops after one more.
MAX_PROBLEMS = 200
MAX_FIELD_LENGTH = 500


@dataclass(frozen=True)
class Problem:
    """A validation error. `field` is a model field's name, followed by a dotted path for nested settings."""

    field: str
    message: str
    line: int | None = None

    def __str__(self) -> str:
        return f"Line {self.line}: {self.message}" if self.line else self.message


class Invalid(Exception):
    """The input is invalid. The API answers 400."""

    def __init__(self, *problems: Problem) -> None:
        self.problems = capped(problems)
        super().__init__(" ".join(map(str, self.problems)))


class Conflict(Exception):
    """The request is valid, but not for the object's current state. The API answers 409."""


class Unavailable(Exception):
    """The request cannot be served now, but may be later. The API answers 503."""


class TooMany(Unavailable):
    """The user has too many requests in progress. The API answers 429."""


def capped(problems: Iterable[Problem]) -> list[Problem]:
    """Limit the number of problems, and the length of their fields, which can come from the user's input."""
    first = [replace(problem, field=problem.field[:MAX_FIELD_LENGTH]) for problem in islice(problems, MAX_PROBLEMS + 1)]
    if len(first) > MAX_PROBLEMS:
        first[-1] = Problem("", f"There are more than these {MAX_PROBLEMS}.")
    return first


def suggestion(word: str, known: Iterable[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[close[0]]}'?" if close else ""


def unknown_field(name: str, known: Iterable[str]) -> str:
    return f"Unknown field.{suggestion(name, known)}"


def no_such(noun: str, name: object) -> str:
    """Return the same message for an object that does not exist and for one that the user cannot view."""
    return f"There is no {noun} named '{str(name)[:253]}'."
