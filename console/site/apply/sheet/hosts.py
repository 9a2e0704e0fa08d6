"""Turns the rows of a sheet into hosts, with the locations and host clusters that they name."""

import re
from dataclasses import dataclass
from ipaddress import ip_address, ip_interface
from typing import Any

from console.core.api.serializers import API_VERSION
from console.core.formats.outline import Item
from console.core.models import Resource
from console.core.values.problems import Problem
from console.site.apply.documents import Document, Notes, Options, Place, as_name
from console.site.apply.naming import is_unambiguous, respelt, with_original
from console.site.apply.readers.site import HostDocument
from nodes.inventory.models import Host, HostCluster, Location

from . import table
from .columns import ADDRESS, HEADINGS, HOSTNAME, NAME, PORTS, TAGS

LOCATION, HOST_CLUSTER = "location", "hostClusterName"
ADDRESSES = (ADDRESS, HOSTNAME, "internalAddress")


@dataclass(eq=False)
class RowDocument(HostDocument):
    typed_name: str = ""

    def wanted(self, current: Any) -> dict[str, Any]:
        """A sheet may have columns for only some of a host's tags."""
        data = with_original(super().wanted(current), self.typed_name, current)
        if current and TAGS in data["spec"]:
            data["spec"][TAGS] = current.tags | data["spec"][TAGS]
        return data


@dataclass(eq=False)
class PlaceDocument(Document):
    typed_name: str = ""

    def wanted(self, current: Any) -> dict[str, Any]:
        """One that exists is only named."""
        data = with_original(self.data, self.typed_name, current)
        return data | {"spec": {}} if current else data


@dataclass
class Row:
    number: int
    cells: dict[str, str]
    headings: dict[str, str]
    notes: Notes

    def place(self, *fields: str) -> Place:
        """In the first of these columns that the sheet has."""
        heading = next((self.headings[each] for each in fields if each in self.headings), "")
        return Place(heading or HEADINGS[fields[0]][0], self.number)

    def refuse(self, field: str, message: str) -> None:
        self.notes.errors.append(self.place(field).says(message))


def read(content: bytes, options: Options, notes: Notes) -> list[Document]:
    sheet = table.read(content, notes)
    hosts: dict[str, Document] = {}
    places: dict[tuple[object, str], Document] = {}
    for number, cells in sheet.rows.items():
        row = Row(number, cells, sheet.headings, notes)
        if not (host := _host(row, options)):
            continue
        if first := hosts.get(host.name):
            message = f"The host '{host.name[:80]}' is also in row {first.source.line}."
            notes.errors.append(host.locate(Problem("metadata.name", message)))
            continue
        hosts[host.name] = host
        for place in _places(host, row, options):
            places.setdefault((place.model, place.name), place)
    notes.warnings = list({each.message + each.field: each for each in reversed(notes.warnings)}.values())
    return [*places.values(), *hosts.values()]


def _host(row: Row, options: Options) -> Document | None:
    cells = row.cells | {key: _without_prefix(row.cells[key]) for key in ADDRESSES if key in row.cells}
    spec: dict[str, Any] = {
        key: text for key, text in cells.items() if key not in (NAME, HOSTNAME) and not key.startswith(TAGS)
    }
    if ADDRESS not in row.headings and HOSTNAME in cells:
        spec[ADDRESS] = cells[HOSTNAME]
    named = row.place(NAME, HOSTNAME, ADDRESS)
    if not (name := cells.get(NAME) or cells.get(HOSTNAME) or cells.get(ADDRESS)):
        row.notes.errors.append(named.says("This row has neither a name nor an address."))
        return None
    typed = name.removesuffix(".")
    name = as_name(typed) if _is_ip(typed) else respelt(typed, named, row.notes, has_dots=True)
    if not is_unambiguous(NAME, typed, name, named, row.notes):
        return None
    for key in {LOCATION, HOST_CLUSTER} & spec.keys():
        spec[key] = respelt(cells[key], row.place(key), row.notes)
        is_unambiguous(key, cells[key], spec[key], row.place(key), row.notes)
    for key in set(PORTS) & spec.keys():
        if not re.fullmatch(r"[0-9]+(\.00?)?", spec[key]):  # 45.000 may be either 45 or 45000
            row.refuse(key, f"'{spec.pop(key)[:40]}' is not a port. Write its digits alone.")
    if tags := _tags(row):
        spec[TAGS] = tags
    places = {f"spec.{key}": row.place(key) for key in HEADINGS}
    places |= {"": Place("", row.number), "metadata.name": named, f"spec.{ADDRESS}": row.place(ADDRESS, HOSTNAME)}
    places[f"spec.{TAGS}"] = row.place(TAGS, *(key for key in cells if key.startswith(TAGS)))
    data = {"apiVersion": API_VERSION, "metadata": {"name": name}, "spec": spec}
    defaults = {"sshCredential": options.ssh_credential, LOCATION: options.location}
    return RowDocument(Host, data, Item(None, row.number), places, defaults, typed_name=typed)


def _tags(row: Row) -> dict[str, str]:
    pairs = [each.strip().partition("=") for each in re.split(r"[,;\n]", row.cells.get(TAGS, "")) if each.strip()]
    pairs += [(key.partition(".")[2], "", text) for key, text in row.cells.items() if key.startswith(f"{TAGS}.")]
    tags: dict[str, str] = {}
    for key, sign, value in pairs:
        if sign and re.search(r"\s\S+=", value.strip()):
            row.refuse(TAGS, "Put a comma or a semicolon between tags, as in disk=ssd; gpu=a100.")
        elif tags.setdefault(key.strip(), value.strip()) != value.strip():
            row.refuse(TAGS, f"The tag '{key.strip()[:80]}' has two values.")
    return tags


def _places(host: Document, row: Row, options: Options) -> list[Document]:
    location = host.stated("spec", LOCATION) or options.location
    named: list[tuple[type[Resource], str, dict[str, str]]] = [
        (Location, LOCATION, {}),
        (HostCluster, HOST_CLUSTER, {LOCATION: location}),
    ]
    return [
        PlaceDocument(
            model,
            {"apiVersion": API_VERSION, "metadata": {"name": name}, "spec": spec},
            host.source,
            {"": row.place(key), f"spec.{LOCATION}": row.place(LOCATION)},
            row.cells.get(key, ""),
        )
        for model, key, spec in named
        if (name := host.stated("spec", key))
    ]


def _without_prefix(text: str) -> str:
    """Inventory tools write 192.0.2.11/24. A whole range is left as it is, to be refused."""
    try:
        interface = ip_interface(text)
    except ValueError:
        return text
    is_range = interface.network.num_addresses > 2 and interface.ip == interface.network.network_address
    return text if is_range else str(interface.ip)


def _is_ip(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return True
