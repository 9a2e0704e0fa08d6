"""What a file is read into."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from anyascii import anyascii
from django.utils.text import slugify

from console.core import kinds
from console.core.api.serializers import ResourceSerializer
from console.core.formats.outline import Item
from console.core.models import Resource
from console.core.resource.lookup import Scope
from console.core.values.problems import Problem


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    tenant: str = ""
    name: str = ""
    kubernetes_version: str = ""
    ssh_credential: str = ""
    context: str = ""
    location: str = ""
    #: Only the command has one. It raises OSError or ValueError.
    read_file: Callable[[str], str] | None = None


@dataclass
class Notes:
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    #: Whether a dry run made do without something that a real one needs.
    is_incomplete: bool = False
    #: By kind and name: the first text that was given that name.
    spellings: dict[tuple[str, str], str] = field(default_factory=dict)


@dataclass(frozen=True)
class Place:
    """Where in the file a value was."""

    field: str
    line: int | None

    def says(self, message: str) -> Problem:
        return Problem(self.field, message, self.line)


@dataclass(eq=False)
class Document:
    """One object, in the API's shape. Each scalar is text."""

    model: type[Resource]
    data: dict[str, Any]
    source: Item
    #: For what has another shape in the file, by its path in `data`.
    places: dict[str, Place] = field(default_factory=dict)

    def stated(self, *keys: str) -> str:
        value: Any = self.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value.strip() if isinstance(value, str) else ""

    def locate(self, problem: Problem) -> Problem:
        path = problem.field
        while path and path not in self.places:
            path = path.rpartition(".")[0]
        place = self.places.get(path) or Place(problem.field, self.source.line_of(problem.field))
        within = f"On its line {problem.line}: " if problem.line else ""  # of a file that is held as a value
        return replace(place.says(within + problem.message), field=place.field or problem.field)

    def consult(self, scope: Scope) -> None:
        """Before `wanted`, for a document that builds on others of its kind."""

    def wanted(self, current: Resource | None) -> dict[str, Any]:
        """What to write, given the object as it is."""
        return self.data

    def review(self, obj: Any) -> Iterable[Problem]:
        """Errors that show only in the saved object."""
        return ()

    def remarks(self, obj: Any) -> Iterable[Problem]:
        """Warnings, once all is saved."""
        return ()

    @property
    def kind(self) -> kinds.Kind:
        return kinds.of(self.model)

    @property
    def name(self) -> str:
        return self.stated("metadata", "name")

    @property
    def parent_name(self) -> str:
        return self.stated("metadata", "namespace") if self.model.parent_field else ""

    @property
    def tenant_name(self) -> str:
        return self.stated("spec", "tenantID")


#: Raises Invalid for what stops the reading. Other errors go into the notes.
FileReader = Callable[[bytes, Options, Notes], list[Document]]


def new_serializer(model: type[Resource]) -> ResourceSerializer:
    serializer_class: Any = kinds.of(model).api.serializer_class
    return serializer_class()


#: One that is shared, and so only for reading its fields.
serializer_of = cache(new_serializer)


def as_name(text: str) -> str:
    """The nearest DNS label."""
    return slugify(re.sub(r"[_.@:/]", " ", anyascii(text)))[:63].strip("-")


def is_unset(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(is_unset, value.values() if isinstance(value, dict) else value))
    return value is None or not str(value).strip()
