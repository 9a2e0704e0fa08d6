"""The objects of a Rancher export by kind, and the warnings about what is left out of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches

from console.core.formats.yaml_reader import Item
from console.core.values.problems import REQUIRED, Problem, unknown_field
from console.site.apply.documents import Position, Report, is_unset
from console.site.apply.naming import find_ignoring_case

MANAGEMENT = "management.cattle.io/v3"
PROVISIONING = "provisioning.cattle.io/v1"
PROJECT_ID = "field.cattle.io/projectId"

PROVISIONED_CLUSTER = "ProvisionedCluster"
PROJECT_BINDING, CLUSTER_BINDING = "ProjectRoleTemplateBinding", "ClusterRoleTemplateBinding"
TEAM_KINDS = (
    *("User", "UserAttribute", "AuthConfig", "Project"),
    *("RoleTemplate", PROJECT_BINDING, CLUSTER_BINDING, "GlobalRoleBinding"),
)
#: These are read as manifests, unless they belong to a cluster that is only referred to.
MACHINE_KINDS = ("Cluster", "Node", "NodePool", "NodeTemplate", "NodeDriver", "CloudCredential")
#: Any other kind that a server returned.
OTHER = "Other"
#: Beyond this, warnings with the same reason are joined, since a response has room for only so many.
MAX_SEPARATE_WARNINGS = 100
TYPO_SIMILARITY = 0.85


def at(item: Item | None, *keys: str) -> Item | None:
    for key in keys:
        item = item.get(key) if item else None
    return item


def text(item: Item | None, *keys: str) -> str:
    found = at(item, *keys)
    return found.value.strip() if found and isinstance(found.value, str) else ""


def entries(item: Item | None, *keys: str) -> list[Item]:
    """Returns the entries of a list. A single value counts as a list of one."""
    found = at(item, *keys)
    if found is None or found.value is None:
        return []
    return found.value if isinstance(found.value, list) else [found]


def texts(item: Item | None, *keys: str) -> list[str]:
    return [value for entry in entries(item, *keys) if (value := text(entry))]


def pairs(item: Item | None, *keys: str) -> dict[str, Item]:
    found = at(item, *keys)
    return found.value if found and isinstance(found.value, dict) else {}


def name_of(item: Item) -> str:
    return text(item, "metadata", "name")


def annotation(item: Item | None, key: str) -> str:
    return text(item, "metadata", "annotations", key)


def label(item: Item | None, key: str) -> str:
    return text(item, "metadata", "labels", key)


def position(item: Item, path: str) -> Position:
    return Position(path, item.line_of(path))


@dataclass
class Export:
    report: Report
    _by_kind: dict[str, list[Item]] = field(default_factory=lambda: defaultdict(list))
    #: For each reason, the things that it applies to.
    _notes: dict[str, dict[tuple[str, Position], None]] = field(default_factory=lambda: defaultdict(dict))

    def take_from(self, items: list[Item]) -> list[Item]:
        """Keeps the items that belong to an export, and returns the others."""
        kinds = [_kind_of(item) for item in items]
        if not any(kinds):
            return items
        cluster_ids = {name_of(item) for item, kind in zip(items, kinds, strict=True) if kind == "Cluster"}
        others = []
        for item, kind in zip(items, kinds, strict=True):
            if _is_namespace(item):
                self._add("Namespace", item)
            elif kind:
                self._add(kind, item)
            elif text(item, "apiVersion") == MANAGEMENT and text(item, "metadata", "namespace") in cluster_ids:
                self._add(OTHER, item)
            else:
                others.append(item)
        return others

    def __getitem__(self, kind: str) -> list[Item]:
        return self._by_kind.get(kind, [])

    @property
    def first_line(self) -> int | None:
        """None if the file holds no export."""
        return min((items[0].line for items in self._by_kind.values() if items), default=None)

    def note(self, where: Position, subject: str, reason: str) -> None:
        self._notes[reason][subject[:200], where] = None

    def flag(self, item: Item, path: str, *, default: bool = False) -> bool:
        found = at(item, *path.split("."))
        if found is None or is_unset(found.value):
            return default
        if text(found).lower() not in ("true", "yes", "false", "no"):
            self.report.error(position(item, path), "Expected true or false.")
        return text(found).lower() in ("true", "yes")

    def check_keys(self, item: Item, path: str, known: Collection[str]) -> None:
        """Warns of each key that has no meaning here. A likely typo is an error, since it could lift a limit."""
        for key, value in pairs(item, *filter(None, path.split("."))).items():
            if find_ignoring_case(key, known) or is_unset(value.plain()):
                continue
            where = Position(f"{path}.{key}".lstrip("."), value.line)
            if get_close_matches(key[:100], known, cutoff=TYPO_SIMILARITY):
                self.report.error(where, unknown_field(key, known))
            elif text(value) != "false":
                self.note(where, key, "This key has no effect here.")

    def warnings(self) -> Iterator[Problem]:
        is_crowded = sum(map(len, self._notes.values())) > MAX_SEPARATE_WARNINGS
        for reason, notes in self._notes.items():
            if is_crowded and len(notes) > 1:
                listed = "; ".join(f"{subject} (line {where.line})" for subject, where in notes)
                yield next(iter(notes))[1].problem(f"{reason} This applies to: {listed}.")
            else:
                yield from (where.problem(f"{subject}: {reason}") for subject, where in notes)

    def _add(self, kind: str, item: Item) -> None:
        items = self._by_kind[kind]
        if not (name_of(item) or kind.endswith("Binding")):  # nothing refers to a binding by its name
            self.report.error(position(item, "metadata.name"), REQUIRED)
        elif text(item, "metadata", "deletionTimestamp"):
            where = position(item, "metadata.deletionTimestamp")
            self.note(where, f"{text(item, 'kind')} {name_of(item)}", "Left out, since it is being deleted.")
        else:
            items.append(item)


def _is_namespace(item: Item) -> bool:
    return (text(item, "apiVersion").lower(), text(item, "kind").lower()) == ("v1", "namespace")


def _kind_of(item: Item) -> str:
    """Returns "" for an item that does not show the file to be an export."""
    version, kind = text(item, "apiVersion").lower(), text(item, "kind")
    if _is_namespace(item):
        return "Namespace" if annotation(item, PROJECT_ID) else ""
    if (version, kind.lower()) == (PROVISIONING, "cluster"):
        return PROVISIONED_CLUSTER
    if version == MANAGEMENT and kind.lower() == "cluster" and text(item, "spec", "displayName"):
        return "Cluster"
    if version == MANAGEMENT and (known := find_ignoring_case(kind, (*TEAM_KINDS, *MACHINE_KINDS))):
        return known if known in TEAM_KINDS else ""
    is_from_server = version.partition("/")[0].endswith(".cattle.io") and text(item, "metadata", "uid")
    is_kind = kind.isascii() and kind.isalnum()
    return OTHER if is_from_server and is_kind and version != "cluster.cattle.io/v1" else ""
