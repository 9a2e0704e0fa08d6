"""The ways in which a write is refused. Pages, API and admin each show them in their own form."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

REQUIRED = "This field is required."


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
        super().__init__(" ".join(map(str, problems)))
        self.problems = list(problems)


class Conflict(Exception):
    """The request is sound, but not for the object as it is now."""


def suggestion(word: str, known: Iterable[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[close[0]]}'?" if close else ""


def unknown_field(name: str, known: Iterable[str]) -> str:
    return f"Unknown field.{suggestion(name, known)}"


def no_such(noun: str, name: object) -> str:
    """The one answer for what does not exist and for what belongs to someone else."""
    return f"There is no {noun} named '{str(name)[:253]}'."
