"""Reads `moorage.io/site-v1` documents, which have a name, a location, tags and properties instead of a spec."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from console.core.formats.yaml_reader import Item
from console.core.models import Resource
from console.core.values import names
from console.core.values.nested import merge_patch
from console.core.values.problems import REQUIRED, Problem, unknown_field
from console.site.apply.documents import Document, Options, Position, Report, is_unset, new_manifest
from console.site.apply.naming import claim_name, find_ignoring_case, normalize_name, unknown_kind
from nodes.inventory.models import Group, Host, HostCluster, Location
from nodes.models import EtcdCluster

VERSION = "moorage.io/site-v1"
ENVELOPE = ("apiVersion", "kind", "id", "name", "version", "location", "tags", "properties", "metadata", "tenantID")
LOCATION_LABEL = "moorage.io/location"
#: Moorage's own additions to a Node's properties, for signing in to the host.
SSH_PROPERTIES = ("sshPort", "sshUser", "sshCredential", "hostKeyFingerprint", "internalAddress")


@dataclass(frozen=True)
class Shape:
    model: type[Resource]
    #: The kind's keys under `properties`, and at the top level. Both are spelled as in the model's spec.
    properties: tuple[str, ...] = ()
    top_level: tuple[str, ...] = ()


SHAPES = {
    "Location": Shape(Location),
    "Group": Shape(Group, top_level=("managedBy",)),
    "Node": Shape(Host, ("fqdn", "port", "authorizerPort", "certificate", *SSH_PROPERTIES)),
    "Cluster": Shape(HostCluster, ("fqdn",), ("nodes",)),
    "EtcdCluster": Shape(EtcdCluster, ("cacertificate", "cakey")),
}
KINDS = (*SHAPES, "ControlPlane", "Kubernetes")


@dataclass(frozen=True)
class Envelope:
    """The fields that every kind has. Names are normalized, and missing fields are empty or None."""

    item: Item
    original_name: str
    name: str
    location: str
    tenant: str
    version: str
    tags: dict[str, Any] | None
    properties: Item

    def position(self, path: str) -> Position:
        return Position(path, self.item.line_of(path))

    @property
    def metadata(self) -> dict[str, Any]:
        """The metadata of the resulting object. The document's `version` becomes its resourceVersion."""
        item = self.item.get("metadata")
        given = item.plain() if item and isinstance(item.value, dict) else {}
        metadata = {key: value for key, value in given.items() if key.lower() != "name"} | {"name": self.name}
        if self.version:
            metadata["resourceVersion"] = self.version
        return metadata

    @property
    def labelled_metadata(self) -> dict[str, Any]:
        """The metadata with the tags and location as labels, or as annotations if they are no valid labels."""
        metadata = self.metadata
        located = {LOCATION_LABEL: self.location} if self.location else {}
        for key, value in ((self.tags or {}) | located).items():
            kind = "labels" if isinstance(value, str) and names.is_label_value(value) else "annotations"
            metadata[kind] = merge_patch(metadata.get(kind), {key: value})
        return metadata

    @property
    def label_positions(self) -> dict[str, Position]:
        if not (self.tags or self.location):
            return {}
        return dict.fromkeys(("metadata.labels", "metadata.annotations"), self.position("tags"))


@dataclass(eq=False)
class HostDocument(Document):
    #: Values for the fields that neither the file nor the stored host has.
    defaults: dict[str, str] = field(default_factory=dict)
    #: Whether the host is listed under a host cluster's `nodes`.
    is_nested: bool = False

    def desired(self, current: Any) -> dict[str, Any]:
        is_stored = {"sshCredential": bool(current and current.credential_id), "location": bool(current)}
        defaults = {key: value for key, value in self.defaults.items() if value and not is_stored[key]}
        return self.data | {"spec": defaults | self.data["spec"]}


def read(item: Item, options: Options, report: Report) -> list[Document]:
    kind = find_ignoring_case(item.text("kind"), KINDS)
    if kind in SHAPES:
        return _documents(kind, item, options, report)
    position = Position("kind", item.line_of("kind"))
    if kind:
        report.warn(position, "This ControlPlane is left out: each replica of the console registers itself.")
    else:
        report.error(position, unknown_kind(VERSION, item.text("kind"), KINDS))
    return []


def read_envelope(item: Item, report: Report, top_level: Collection[str] = ()) -> Envelope | None:
    """Returns None, and reports errors, if the envelope is invalid. `top_level` names the kind's own extra keys."""
    errors = _unknown_keys(item, (*ENVELOPE, *top_level), "")
    for key in ("tags", "properties", "metadata"):
        part = item.get(key)
        if part and part.value and not isinstance(part.value, dict):
            errors.append(Problem(key, "Expected an object.", part.line))
    for key in ("name", "location", "version", "tenantID"):
        part = item.get(key)
        if part and isinstance(part.value, dict | list):
            errors.append(Problem(key, "Expected text.", part.line))
    tags, properties, metadata = item.get("tags"), item.get("properties"), item.get("metadata")
    name = item.text("name") or (metadata.text("name") if metadata else "")
    if not (name or errors):
        errors.append(Problem("name", REQUIRED, item.line))
    report.errors += errors
    if errors:
        return None
    is_host = item.text("kind").lower() == "node"
    return Envelope(
        item,
        name,
        normalize_name(name, Position("name", item.line_of("name")), report, allow_dots=is_host),
        normalize_name(item.text("location"), Position("location", item.line_of("location")), report),
        item.text("tenantID"),
        item.text("version"),
        {key: value or "" for key, value in (tags.plain() or {}).items()} if tags else None,
        properties if properties and properties.value else Item({}, item.line),
    )


def merge_hosts(documents: list[Document]) -> list[Document]:
    """Merges a host that is listed under its host cluster's `nodes` into its own document, if it has one."""
    hosts = [document for document in documents if isinstance(document, HostDocument)]
    standalone = {(host.tenant_name, host.name): host for host in hosts if not host.is_nested}
    merged = set()
    for nested in hosts:
        if nested.is_nested and (nested.tenant_name, nested.name) in standalone:
            host = standalone.pop((nested.tenant_name, nested.name))
            host.data["spec"] = nested.data["spec"] | host.data["spec"]
            host.positions = nested.positions | host.positions
            merged.add(nested)
    return [document for document in documents if document not in merged]


def _documents(kind: str, item: Item, options: Options, report: Report) -> list[Document]:
    shape = SHAPES[kind]
    envelope = read_envelope(item, report, shape.top_level)
    if not envelope:
        return []
    if shape.model is Host:  # or `merge_hosts` would take two different hosts for one
        claim_name(f"{envelope.tenant}/host", envelope.original_name, envelope.name, envelope.position("name"), report)
    report.errors += _unknown_keys(envelope.properties, (*shape.properties, "statuses"), "properties.")
    document_class = SiteHostDocument if shape.model is Host else SiteDocument
    positions = {"metadata": envelope.position("metadata"), "metadata.name": envelope.position("name")}
    document = document_class(shape.model, new_manifest(envelope.metadata, {}), item, positions, envelope.original_name)
    if isinstance(document, HostDocument):
        document.defaults = {"sshCredential": options.ssh_credential}
    if envelope.tenant:
        document.set_spec("tenantID", envelope.tenant, envelope.position("tenantID"))
    if shape.model is EtcdCluster:  # it has no fields for a location or tags
        document.data["metadata"] = envelope.labelled_metadata
        document.positions |= envelope.label_positions
    else:
        if envelope.location:
            document.set_spec("location", envelope.location, envelope.position("location"))
        if envelope.tags is not None:
            document.set_spec("tags", envelope.tags, envelope.position("tags"))
    fields = [(key, item.get(key), key) for key in shape.top_level if key != "nodes"]
    fields += [(key, envelope.properties.get(key), f"properties.{key}") for key in shape.properties]
    for key, value, path in fields:
        if value:
            document.set_spec(key, value.plain() or None, envelope.position(path))
    return [document, *_nested_hosts(envelope, options, report)]


class SiteDocument(Document):
    def locate(self, problem: Problem) -> Problem:
        """Names a missing field as the file would spell it."""
        key = problem.field.removeprefix("spec.")
        if key != problem.field and f"spec.{key.partition('.')[0]}" not in self.positions:
            path = key if key in (*ENVELOPE, "managedBy") else f"properties.{key}"
            return Problem(path, problem.message, self.source.line_of(path))
        return super().locate(problem)

    def desired(self, current: Any) -> dict[str, Any]:
        return acting_as_manager(self.data)


class SiteHostDocument(HostDocument, SiteDocument):
    pass


def acting_as_manager(data: dict[str, Any]) -> dict[str, Any]:
    """A file that says who manages a group writes as that manager."""
    manager = data["spec"].get("managedBy")
    return data | {"spec": {"manager": manager} | data["spec"]} if manager else data


def _nested_hosts(cluster: Envelope, options: Options, report: Report) -> list[Document]:
    listed = cluster.item.get("nodes")
    if not (listed and listed.value):
        return []
    if not (isinstance(listed.value, list) and all(isinstance(entry.value, dict | None) for entry in listed.value)):
        report.error(cluster.position("nodes"), "Expected a list of objects, each with a name.")
        return []
    hosts: list[Document] = []
    for entry in listed.value:
        if isinstance(entry.value, dict):
            with_kind = Item(entry.value | {"kind": Item("Node", entry.line)}, entry.line)
            hosts += _documents("Node", with_kind, options, report)
    inherited = {"tenantID": cluster.tenant, "location": cluster.location, "hostClusterName": cluster.name}
    for host in hosts:
        assert isinstance(host, HostDocument)
        host.is_nested = True
        host.positions["spec.hostClusterName"] = Position("nodes", host.source.line)
        host.data["spec"] = {key: value for key, value in inherited.items() if value} | host.data["spec"]
    return hosts


def _unknown_keys(item: Item, known: Collection[str], prefix: str) -> list[Problem]:
    problems = []
    earlier = set()
    for key, inner in item.value.items() if isinstance(item.value, dict) else ():
        if key.lower() in earlier:
            problems.append(Problem(prefix + key, "This is given twice, in different letter case.", inner.line))
        elif not find_ignoring_case(key, known) and not is_unset(inner.plain()):
            message = unknown_field(key, known)
            if not prefix and any(key in shape.properties for shape in SHAPES.values()):
                message += " Put it under properties."
            problems.append(Problem(prefix + key, message, inner.line))
        earlier.add(key.lower())
    return problems
