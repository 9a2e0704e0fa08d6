"""The types that readers produce: documents, their positions in the file, and the report of problems."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from console.core import kinds
from console.core.api.serializers import API_VERSION, ResourceSerializer
from console.core.formats.yaml_reader import Item
from console.core.models import Resource, User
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
    with_diff: bool = False
    set_name: str = ""
    adopt: bool = False
    prune: bool = False
    #: Entries for `sets.consent.Consent`, separated by commas.
    allow_delete: str = ""
    prune_digest: str = ""
    #: Opens a file that the applied file names, or raises OSError or ValueError. Only the command sets it.
    read_file: Callable[[str], str] | None = None
    #: Who applies the file, for a reader that looks at what is here already. `apply` sets it.
    actor: User | None = None


@dataclass(frozen=True)
class Position:
    """Where a value is in the file: its field as the file spells it, and its line."""

    field: str
    line: int | None

    def problem(self, message: str) -> Problem:
        return Problem(self.field, message, self.line)


@dataclass
class Report:
    """The errors and warnings about one file."""

    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    #: Whether a dry run went on without an SSH key that a real run needs.
    lacks_ssh_key: bool = False
    #: The first original name that was normalized to each (kind, name).
    original_names: dict[tuple[str, str], str] = field(default_factory=dict)

    def error(self, position: Position, message: str) -> None:
        self.errors.append(position.problem(message))

    def warn(self, position: Position, message: str) -> None:
        self.warnings.append(position.problem(message))


@dataclass(eq=False)
class Document:
    """One object from the file, in the API's shape, with every scalar as text.

    A reader can subclass it and override the four hooks that the writer calls: `prepare`, `desired`,
    `errors_after_save` and `warnings_after_save`. The first two may be called several times.
    """

    model: type[Resource]
    data: dict[str, Any]
    source: Item
    #: For each path in `data` that is spelled differently in the file, its position there. "" is the fallback.
    positions: dict[str, Position] = field(default_factory=dict)
    #: The name in the file, if it may have been normalized. See `naming.with_original_name`.
    original_name: str = ""
    #: Whether it was added only because the object is missing. The next apply lacks it, so no set may own it.
    is_implied: bool = field(default=False, kw_only=True)

    @property
    def name(self) -> str:
        return self.text("metadata", "name")

    @property
    def parent_name(self) -> str:
        return self.text("metadata", "namespace") if self.model.parent_field else ""

    @property
    def tenant_name(self) -> str:
        return self.text("spec", "tenantID")

    def text(self, *keys: str) -> str:
        """Returns the text under these nested keys, or "" if there is none."""
        value: Any = self.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value.strip() if isinstance(value, str) else ""

    def set_spec(self, path: str, value: Any, position: Position) -> None:
        *parents, key = path.split(".")
        mapping = self.data["spec"]
        for parent in parents:
            mapping = mapping.setdefault(parent, {})
        mapping[key] = value
        self.positions[f"spec.{path}"] = position

    def child(self, model: type[Resource], name: str, spec: dict[str, Any], position: Position) -> "Document":
        """Returns a document for a part of this object, such as a cluster's node."""
        data = new_manifest({"name": name, "namespace": self.name}, {"tenantID": self.tenant_name, **spec})
        return Document(model, data, Item(None, position.line or self.source.line), {"": position})

    def locate(self, problem: Problem) -> Problem:
        """Translates a problem's path in the API into the file's own field and line."""
        path = problem.field
        while path and path not in self.positions:
            path = path.rpartition(".")[0]
        position = self.positions.get(path) or Position(problem.field, self.source.line_of(problem.field))
        prefix = f"On its line {problem.line}: " if problem.line else ""  # the value is itself a file
        return Problem(position.field or problem.field, prefix + problem.message, position.line)

    def prepare(self, scope: Scope) -> None:
        """Runs before `desired`, so that a document can look up other objects of its kind."""

    def desired(self, current: Any) -> dict[str, Any]:
        """Returns the data to write, given the stored object or None. It may raise Invalid."""
        return self.data

    def errors_after_save(self, obj: Any) -> Iterable[Problem]:
        """Returns errors that show only in the saved object. Any error rolls back the whole file."""
        return ()

    def warnings_after_save(self, obj: Any) -> Iterable[Problem]:
        """Returns warnings, once every document has been saved."""
        return ()


#: Turns a file into documents. It raises Invalid if it cannot go on reading, and adds other errors to the report.
FileReader = Callable[[bytes, Options, Report], list[Document]]


def new_manifest(metadata: dict[str, Any], spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": API_VERSION, "metadata": metadata, "spec": spec}


def new_serializer(model: type[Resource]) -> ResourceSerializer:
    serializer_class: Any = kinds.of(model).api.serializer_class
    return serializer_class()


#: Threads share these instances, so use them only to inspect fields.
shared_serializer = cache(new_serializer)


def is_unset(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(is_unset, value.values() if isinstance(value, dict) else value))
    return value is None or not str(value).strip()
