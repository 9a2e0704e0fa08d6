"""Reads `moorage.io/site-v1`, whose objects have a name, a location, tags and properties, and no spec."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from console.core.api.serializers import API_VERSION
from console.core.formats.outline import Item
from console.core.models import Resource
from console.core.values import names
from console.core.values.nested import merge_patch
from console.core.values.problems import REQUIRED, Problem, suggestion, unknown_field
from console.site.apply.documents import Document, Notes, Options, Place, is_unset
from console.site.apply.naming import is_unambiguous, respelt, with_original
from nodes.inventory.models import Group, Host, HostCluster, Location
from nodes.models import EtcdCluster

VERSION = "moorage.io/site-v1"
ENVELOPE = ("apiVersion", "kind", "id", "name", "version", "location", "tags", "properties", "metadata", "tenantID")
LOCATION_LABEL = "moorage.io/location"
#: How Moorage signs in to a host, which the shape itself has no fields for.
LOGIN = ("sshPort", "sshUser", "sshCredential", "hostKeyFingerprint", "internalAddress")


@dataclass(frozen=True)
class Shape:
    model: type[Resource]
    #: Both are named as in the model's spec.
    properties: tuple[str, ...] = ()
    beside: tuple[str, ...] = ()


SHAPES = {
    "Location": Shape(Location),
    "Group": Shape(Group, beside=("managedBy",)),
    "Node": Shape(Host, ("fqdn", "port", "authorizerPort", "certificate", *LOGIN)),
    "Cluster": Shape(HostCluster, ("fqdn",), ("nodes",)),
    "EtcdCluster": Shape(EtcdCluster, ("cacertificate", "cakey")),
}
KINDS = (*SHAPES, "ControlPlane", "Kubernetes")


@dataclass(frozen=True)
class Envelope:
    """What every kind has. Names are as Moorage spells them, and what is not stated is empty or None."""

    item: Item
    name: str
    location: str
    tenant: str
    version: str
    tags: dict[str, Any] | None
    properties: Item

    def place(self, path: str) -> Place:
        return Place(path, self.item.line_of(path))

    @property
    def metadata(self) -> dict[str, Any]:
        """For the object that it becomes, whose resourceVersion is its version."""
        stated = given.plain() if (given := self.item.get("metadata")) and isinstance(given.value, dict) else {}
        kept = {key: value for key, value in stated.items() if key.lower() != "name"}
        return {**kept, "name": self.name, **({"resourceVersion": self.version} if self.version else {})}

    @property
    def labelled_metadata(self) -> dict[str, Any]:
        """For an object with no fields for tags or a location. A value that no label can hold makes an annotation."""
        metadata, located = self.metadata, {LOCATION_LABEL: self.location} if self.location else {}
        for key, value in ((self.tags or {}) | located).items():
            kind = "labels" if isinstance(value, str) and names.is_label_value(value) else "annotations"
            metadata[kind] = merge_patch(metadata.get(kind), {key: value})
        return metadata

    @property
    def label_places(self) -> dict[str, Place]:
        is_stated = self.tags or self.location
        return dict.fromkeys(("metadata.labels", "metadata.annotations"), self.place("tags")) if is_stated else {}


@dataclass(eq=False)
class HostDocument(Document):
    #: For the fields that neither the file nor the host has.
    defaults: dict[str, str] = field(default_factory=dict)
    #: Whether it stood among a host cluster's nodes.
    is_nested: bool = False

    def wanted(self, current: Any) -> dict[str, Any]:
        has = {"sshCredential": current and current.credential_id, "location": current}
        lacking = {key: value for key, value in self.defaults.items() if value and not has[key]}
        data = super().wanted(current)
        return data | {"spec": lacking | data["spec"]}


def read(item: Item, options: Options, notes: Notes) -> list[Document]:
    stated = item.text("kind")
    kind, line = next((each for each in KINDS if each.lower() == stated.lower()), ""), item.line_of("kind")
    if kind in SHAPES:
        return _documents(kind, item, options, notes)
    if kind:
        message = "This ControlPlane is left out: each replica of the console registers itself."
        notes.warnings.append(Problem("kind", message, line))
    else:
        message = f"{VERSION} has no kind '{stated[:80]}'.{suggestion(stated, KINDS)}" if stated else REQUIRED
        notes.errors.append(Problem("kind", message, line))
    return []


def envelope(item: Item, notes: Notes, beside: Collection[str] = ()) -> Envelope | None:
    """None where it cannot be read, with the reasons in the notes. `beside` names the kind's own top-level keys."""
    errors = _strangers(item, (*ENVELOPE, *beside), "")
    for key in ("tags", "properties", "metadata"):
        if (part := item.get(key)) and part.value and not isinstance(part.value, dict):
            errors.append(Problem(key, "Expected an object.", part.line))
    for key in ("name", "location", "version", "tenantID"):
        if (part := item.get(key)) and isinstance(part.value, dict | list):
            errors.append(Problem(key, "Expected text.", part.line))
    name, tags, properties = typed_name(item), item.get("tags"), item.get("properties")
    if not (name or errors):
        errors.append(Problem("name", REQUIRED, item.line))
    notes.errors += errors
    if errors:
        return None
    return Envelope(
        item,
        respelt(name, Place("name", item.line_of("name")), notes, has_dots=item.text("kind").lower() == "node"),
        respelt(item.text("location"), Place("location", item.line_of("location")), notes),
        item.text("tenantID"),
        item.text("version"),
        {key: value or "" for key, value in (tags.plain() or {}).items()} if tags else None,
        properties if properties and properties.value else Item({}, item.line),
    )


def typed_name(item: Item) -> str:
    metadata = item.get("metadata")
    return item.text("name") or (metadata.text("name") if metadata else "")


def joined(documents: list[Document]) -> list[Document]:
    """A host may have a document of its own, and also stand among its host cluster's nodes."""
    hosts = [each for each in documents if isinstance(each, HostDocument)]
    own = {(each.tenant_name, each.name): each for each in hosts if not each.is_nested}
    merged = set[Document]()
    for nested in (each for each in hosts if each.is_nested):
        if host := own.pop((nested.tenant_name, nested.name), None):
            host.data["spec"], host.places = nested.data["spec"] | host.data["spec"], nested.places | host.places
            merged.add(nested)
    return [each for each in documents if each not in merged]


def _documents(kind: str, item: Item, options: Options, notes: Notes) -> list[Document]:
    shape = SHAPES[kind]
    if not (found := envelope(item, notes, shape.beside)):
        return []
    if shape.model is Host:  # `joined` takes two of one name for one host
        is_unambiguous(f"{found.tenant}/host", typed_name(item), found.name, found.place("name"), notes)
    notes.errors += _strangers(found.properties, (*shape.properties, "statuses"), "properties.")
    spec: dict[str, Any] = {"tenantID": found.tenant, "location": found.location}
    spec = {key: value for key, value in spec.items() if value} | ({} if found.tags is None else {"tags": found.tags})
    places = {f"spec.{key}": found.place(key) for key in spec}
    stated = [(key, item.get(key), key) for key in shape.beside if key != "nodes"]
    stated += [(key, found.properties.get(key), f"properties.{key}") for key in shape.properties]
    for key, given, path in stated:
        if given:
            spec[key], places[f"spec.{key}"] = given.plain() or None, found.place(path)
    places |= {"metadata": found.place("metadata"), "metadata.name": found.place("name")}
    data: dict[str, Any] = {"apiVersion": API_VERSION, "metadata": found.metadata, "spec": spec}
    if shape.model is EtcdCluster:
        data["spec"] = {key: value for key, value in spec.items() if key not in ("location", "tags")}
        data["metadata"], places = found.labelled_metadata, places | found.label_places
    document = (SiteHost if shape.model is Host else SiteDocument)(shape.model, data, item, places)
    if isinstance(document, HostDocument):
        document.defaults = {"sshCredential": options.ssh_credential}
    return [document, *_nodes(found, options, notes)]


class SiteDocument(Document):
    def locate(self, problem: Problem) -> Problem:
        """A field that the file lacks is named as the file would have it."""
        key = problem.field.removeprefix("spec.")
        if key != problem.field and f"spec.{key.partition('.')[0]}" not in self.places:
            path = key if key in (*ENVELOPE, "managedBy") else f"properties.{key}"
            return Problem(path, problem.message, self.source.line_of(path))
        return super().locate(problem)

    def wanted(self, current: Any) -> dict[str, Any]:
        return as_its_manager(with_original(super().wanted(current), typed_name(self.source), current))


class SiteHost(HostDocument, SiteDocument):
    pass


def as_its_manager(data: dict[str, Any]) -> dict[str, Any]:
    """A file that says who manages a group speaks for that manager."""
    manager = data["spec"].get("managedBy")
    return data | {"spec": {"manager": manager} | data["spec"]} if manager else data


def _nodes(cluster: Envelope, options: Options, notes: Notes) -> list[Document]:
    listed = cluster.item.get("nodes")
    if not (listed and listed.value):
        return []
    if not (isinstance(listed.value, list) and all(isinstance(each.value, dict | None) for each in listed.value)):
        notes.errors.append(cluster.place("nodes").says("Expected a list of objects, each with a name."))
        return []
    hosts: list[Document] = []
    for entry in listed.value:
        if isinstance(entry.value, dict):
            typed = Item(entry.value | {"kind": Item("Node", entry.line)}, entry.line)
            hosts += _documents("Node", typed, options, notes)
    inherited = {"tenantID": cluster.tenant, "location": cluster.location, "hostClusterName": cluster.name}
    for host in hosts:
        assert isinstance(host, HostDocument)
        host.is_nested, host.places["spec.hostClusterName"] = True, Place("nodes", host.source.line)
        host.data["spec"] = {key: value for key, value in inherited.items() if value} | host.data["spec"]
    return hosts


def _strangers(item: Item, known: Collection[str], path: str) -> list[Problem]:
    spellings, seen, problems = {key.lower() for key in known}, set[str](), []
    for key, inner in item.value.items() if isinstance(item.value, dict) else ():
        if key.lower() in seen:
            problems.append(Problem(path + key, "This is given twice, in different letter case.", inner.line))
        elif key.lower() not in spellings and not is_unset(inner.plain()):
            hint = " Put it under properties." * (not path and any(key in each.properties for each in SHAPES.values()))
            problems.append(Problem(path + key, unknown_field(key, known) + hint, inner.line))
        seen.add(key.lower())
    return problems
