"""Turns the rows of a sheet into hosts, with the locations and host clusters that they name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_address, ip_interface
from typing import Any

from console.core.formats.yaml_reader import Item
from console.core.values.problems import Problem
from console.site.apply.documents import Document, Options, Position, Report, new_manifest
from console.site.apply.naming import claim_name, normalize_name, to_dns_label
from console.site.apply.readers.site import HostDocument
from nodes.inventory.models import Host, HostCluster, Location

from . import table
from .columns import ADDRESS, HEADINGS, HOSTNAME, NAME, PORTS, TAGS

LOCATION = "location"
HOST_CLUSTER = "hostClusterName"
ADDRESSES = (ADDRESS, HOSTNAME, "internalAddress")


class RowDocument(HostDocument):
    def desired(self, current: Any) -> dict[str, Any]:
        """Merges tags, since a sheet may have columns for only some of a host's tags."""
        data = super().desired(current)
        if current and TAGS in data["spec"]:
            data["spec"][TAGS] = current.tags | data["spec"][TAGS]
        return data


class ReferencedDocument(Document):
    """A location or host cluster that a row names. It is created if it is missing, and never changed."""

    def desired(self, current: Any) -> dict[str, Any]:
        return self.data | {"spec": {}} if current else self.data


@dataclass
class Row:
    number: int
    cells: dict[str, str]
    headings: dict[str, str]
    report: Report

    def position(self, *fields: str) -> Position:
        """Returns the position in the first of these columns that the sheet has."""
        heading = next((self.headings[field] for field in fields if field in self.headings), "")
        return Position(heading or HEADINGS[fields[0]][0], self.number)

    def error(self, field: str, message: str) -> None:
        self.report.error(self.position(field), message)


def read(content: bytes, options: Options, report: Report) -> list[Document]:
    sheet = table.read(content, report)
    hosts: dict[str, Document] = {}
    referenced: dict[tuple[object, str], Document] = {}
    for number, cells in sheet.rows.items():
        row = Row(number, cells, sheet.headings, report)
        host = _host(row, options)
        if not host:
            continue
        if host.name in hosts:
            message = f"The host '{host.name[:80]}' is also in row {hosts[host.name].source.line}."
            report.errors.append(host.locate(Problem("metadata.name", message)))
            continue
        hosts[host.name] = host
        for document in _referenced(host, row, options):
            referenced.setdefault((document.model, document.name), document)
    # A warning that many rows share is given only for the first of them.
    report.warnings = list({warning.message + warning.field: warning for warning in reversed(report.warnings)}.values())
    return [*referenced.values(), *hosts.values()]


def _host(row: Row, options: Options) -> Document | None:
    cells = row.cells | {key: _without_prefix(row.cells[key]) for key in ADDRESSES if key in row.cells}
    spec: dict[str, Any] = {
        key: text for key, text in cells.items() if key not in (NAME, HOSTNAME) and not key.startswith(TAGS)
    }
    if ADDRESS not in row.headings and HOSTNAME in cells:
        spec[ADDRESS] = cells[HOSTNAME]
    name_position = row.position(NAME, HOSTNAME, ADDRESS)
    name = cells.get(NAME) or cells.get(HOSTNAME) or cells.get(ADDRESS)
    if not name:
        row.report.error(name_position, "This row has neither a name nor an address.")
        return None
    original_name = name.removesuffix(".")
    if _is_ip(original_name):
        name = to_dns_label(original_name)
    else:
        name = normalize_name(original_name, name_position, row.report, allow_dots=True)
    if not claim_name(NAME, original_name, name, name_position, row.report):
        return None
    for key in {LOCATION, HOST_CLUSTER} & spec.keys():
        spec[key] = normalize_name(cells[key], row.position(key), row.report)
        claim_name(key, cells[key], spec[key], row.position(key), row.report)
    for key in set(PORTS) & spec.keys():
        if not re.fullmatch(r"[0-9]+(\.00?)?", spec[key]):  # 45.000 may be either 45 or 45000
            row.error(key, f"'{spec.pop(key)[:40]}' is not a port. Write its digits alone.")
    if tags := _tags(row):
        spec[TAGS] = tags
    positions = {f"spec.{key}": row.position(key) for key in HEADINGS}
    positions |= {"": Position("", row.number), "metadata.name": name_position}
    positions[f"spec.{ADDRESS}"] = row.position(ADDRESS, HOSTNAME)
    positions[f"spec.{TAGS}"] = row.position(TAGS, *(key for key in cells if key.startswith(TAGS)))
    defaults = {"sshCredential": options.ssh_credential, LOCATION: options.location}
    data = new_manifest({"name": name}, spec)
    return RowDocument(Host, data, Item(None, row.number), positions, original_name, defaults)


def _tags(row: Row) -> dict[str, str]:
    pairs = [pair.strip().partition("=") for pair in re.split(r"[,;\n]", row.cells.get(TAGS, "")) if pair.strip()]
    pairs += [(key.partition(".")[2], "", text) for key, text in row.cells.items() if key.startswith(f"{TAGS}.")]
    tags: dict[str, str] = {}
    for key, sign, value in pairs:
        if sign and re.search(r"\s\S+=", value.strip()):
            row.error(TAGS, "Put a comma or a semicolon between tags, as in disk=ssd; gpu=a100.")
        elif tags.setdefault(key.strip(), value.strip()) != value.strip():
            row.error(TAGS, f"The tag '{key.strip()[:80]}' has two values.")
    return tags


def _referenced(host: Document, row: Row, options: Options) -> Iterator[Document]:
    location = host.text("spec", LOCATION) or options.location
    for model, key, spec in ((Location, LOCATION, {}), (HostCluster, HOST_CLUSTER, {LOCATION: location})):
        if name := host.text("spec", key):
            data = new_manifest({"name": name}, spec)
            positions = {"": row.position(key), f"spec.{LOCATION}": row.position(LOCATION)}
            yield ReferencedDocument(model, data, host.source, positions, row.cells.get(key, ""))


def _without_prefix(text: str) -> str:
    """Strips the /24 that inventory tools write after an address. A whole range is left as it is, to be refused."""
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
