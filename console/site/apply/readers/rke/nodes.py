"""Reads the nodes of a cluster.yml."""

import copy
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from ipaddress import IPv4Network
from typing import Any

from clusters.values.addressing import Addressing
from console.core.values.problems import Problem, suggestion
from console.site.apply.documents import Document, Options
from console.site.apply.readers.schema import Values
from nodes.models import Node

from .ssh_keys import SshKeys

ROLES = {"etcd": "etcd", "controlplane": "controlPlane", "worker": "worker"}
HOP_KEYS = {"address": "address", "port": "port", "user": "user"}
HOST_KEYS = {**HOP_KEYS, "internal_address": "internalAddress", "docker_socket": "dockerSocket"}
LOGIN_KEYS = {"sshKey", "sshCredential"}
HOST = "spec.customConfig"
BASTION = "bastion_host"


class NodeDocument(Document):
    def __init__(self, base: Document, entry: str, ssh_keys: SshKeys) -> None:
        super().__init__(base.model, base.data, base.source, base.positions)
        self.entry, self.ssh_keys = entry, ssh_keys

    def desired(self, current: Any) -> dict[str, Any]:
        """Keeps the stored settings that a cluster.yml cannot express, such as a credential or a pinned host key."""
        data = copy.deepcopy(self.data)
        host = data["spec"].get("customConfig") or {}
        stored = (current.custom_config or {}) if current else {}
        has_key = bool(host.keys() & LOGIN_KEYS)
        for hop, stored_hop in ((host, stored), (host.get("bastion"), stored.get("bastion", {}))):
            if not hop:
                continue
            preserved = ["label"]
            if not hop.keys() & LOGIN_KEYS:
                preserved += ["sshCredential", "sshCert"]
            if hop.get("address", "").lower() == stored_hop.get("address"):
                preserved.append("hostKeyFingerprint")
            hop.update({key: stored_hop[key] for key in preserved if stored_hop.get(key)})
        if not (has_key or stored):
            host["sshKey"] = self.ssh_keys.placeholder
            # If the key has a position, the file had one, which was refused and has an error already.
            if not any(f"{HOST}.{key}" in self.positions for key in LOGIN_KEYS):
                self.ssh_keys.report_missing(self.entry)
        return data

    def errors_after_save(self, obj: Any) -> Iterable[Problem]:
        """Refuses an address inside the cluster's ranges. The preflight would find it only after connecting."""
        key = "internalAddress" if obj.custom_config.get("internalAddress") else "address"
        with suppress(ValueError):  # the address is a host name
            address = IPv4Network(obj.custom_config[key])
            if overlapping := Addressing.of(obj.cluster.rke).overlapping_range(address):
                message = f"{address[0]} is inside the cluster's {overlapping}. Give the cluster another range."
                yield self.locate(Problem(f"{HOST}.{key}", message))


def read(cluster: Document, values: Values, options: Options) -> Iterator[Document]:
    ssh_keys = SshKeys(values, options)
    for entry in values.entries.get("nodes", ()):
        if node := _node(cluster, entry, values, ssh_keys):
            yield node


def check_roles(values: Values) -> None:
    roles = [role for entry in values.entries.get("nodes", ()) for role in _roles(entry, values)]
    if not values.entries.get("nodes"):
        values.error("nodes", "A cluster.yml lists its hosts under `nodes`, and this one has none.")
        return
    for role in ("etcd", "controlplane"):
        if role not in roles:
            values.error("nodes", f"No node has the role {role}.")
    members = roles.count("etcd")
    if members and members % 2 == 0:
        values.warn("nodes", f"{members} etcd nodes survive no more losses than {members - 1} do. Use 1, 3 or 5.")


def _node(cluster: Document, entry: str, values: Values, ssh_keys: SshKeys) -> Document | None:
    for key in ("address", "user", "role"):
        if f"{entry}.{key}" not in values:
            values.error(entry, f"Each node needs `{key}`.")
    address = values.text(f"{entry}.address")
    if not address:
        return None
    name_path = values.first_of(f"{entry}.hostname_override", f"{entry}.address")
    name = (values.text(name_path) or address).lower().removesuffix(".")
    labels = values.plain(f"{entry}.labels") or {}
    roles = _roles(entry, values)
    if not roles and values.report.errors:  # the missing role has its error, and this avoids a second one
        roles = {"worker"}
    spec = {
        **{key: str(role in roles).lower() for role, key in ROLES.items()},
        "desiredNodeLabels": {key: text or "" for key, text in labels.items()} if isinstance(labels, dict) else labels,
        "desiredNodeTaints": values.plain(f"{entry}.taints") or [],
    }
    node = NodeDocument(cluster.child(Node, name, spec, values.position(entry)), entry, ssh_keys)
    host = node.data["spec"]["customConfig"] = _hop(node, entry, HOST, HOST_KEYS)
    if f"{BASTION}.address" in values:
        host["bastion"] = _hop(node, BASTION, f"{HOST}.bastion", HOP_KEYS)
    elif any(f"{BASTION}.{key}" in values for key in HOP_KEYS):
        values.warn(BASTION, "This has no effect without an address.")
    node.positions["metadata.name"] = values.position(name_path)
    node.positions["spec.desiredNodeLabels"] = values.position(f"{entry}.labels")
    node.positions["spec.desiredNodeTaints"] = values.position(f"{entry}.taints")
    node.positions |= {f"spec.{key}": values.position(f"{entry}.role") for key in ROLES.values()}
    return node


def _hop(node: NodeDocument, file_path: str, spec_path: str, keys: dict[str, str]) -> dict[str, Any]:
    """Returns the SSH settings of a host or its bastion, and records their positions."""
    values = node.ssh_keys.values
    settings = {}
    for key, name in keys.items():
        settings[name] = values.text(f"{file_path}.{key}"), values.position(f"{file_path}.{key}")
    settings |= node.ssh_keys.config_for(file_path)
    node.positions[spec_path] = values.position(file_path)
    node.positions |= {f"{spec_path}.{name}": position for name, (_, position) in settings.items()}
    if "sshKey" in settings:
        node.positions[f"{spec_path}.passphrase"] = node.positions[f"{spec_path}.sshKey"]
    return {name: text for name, (text, _) in settings.items() if text}


def _roles(entry: str, values: Values) -> set[str]:
    roles = set()
    for text, position in values.texts(f"{entry}.role"):
        for word in filter(None, re.split(r"[,\s]+", text)):
            if word.lower() in ROLES:
                roles.add(word.lower())
            else:
                hint = suggestion(word, ROLES) or f" Choose from {', '.join(ROLES)}."
                values.report.error(position, f"'{word[:40]}' is not a role.{hint}")
    return roles
