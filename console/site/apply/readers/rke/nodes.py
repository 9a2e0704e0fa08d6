"""The nodes of a cluster.yml."""

import copy
import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Network
from typing import Any

from clusters.values.addressing import Addressing
from console.core.values.problems import Problem, suggestion
from console.site.apply.documents import Document, Options
from nodes.models import Node

from .cluster import ClusterDocument
from .logins import Logins
from .walk import Values

ROLES = {"etcd": "etcd", "controlplane": "controlPlane", "worker": "worker"}
HOP_KEYS = {"address": "address", "port": "port", "user": "user"}
HOST_KEYS = {**HOP_KEYS, "internal_address": "internalAddress", "docker_socket": "dockerSocket"}
KEYS = ("sshKey", "sshCredential")
HOST, BASTION = "spec.customConfig", "bastion_host"


class HostDocument(Document):
    def __init__(self, base: Document, entry: str, logins: Logins) -> None:
        super().__init__(base.model, base.data, base.source, base.places)
        self.entry, self.logins = entry, logins

    def wanted(self, current: Any) -> dict[str, Any]:
        """What a cluster.yml cannot say stays as it is: a stored key, and a pinned one."""
        data = copy.deepcopy(self.data)
        host, stored = data["spec"].get("customConfig") or {}, (current and current.custom_config) or {}
        has_key = bool(host.keys() & set(KEYS))
        for hop, before in ((host, stored), (host.get("bastion", {}), stored.get("bastion", {}))):
            kept = () if hop.keys() & set(KEYS) else ("sshCredential", "sshCert")
            kept += ("hostKeyFingerprint",) * (hop.get("address", "").lower() == before.get("address"))
            hop |= {key: before[key] for key in (*kept, "label") if hop and before.get(key)}
        if not (has_key or stored):
            host["sshKey"] = self.logins.stand_in
            if not any(f"{HOST}.{key}" in self.places for key in KEYS):  # or it had one, which was refused
                self.logins.report_lack(self.entry)
        return data

    def review(self, obj: Any) -> Iterable[Problem]:
        """The preflight would find this too, but only after connecting."""
        key = "internalAddress" if obj.custom_config.get("internalAddress") else "address"
        with suppress(ValueError):  # it is a name
            address = IPv4Network(obj.custom_config[key])
            if overlapping := Addressing.of(obj.cluster.rke).range_over(address):
                message = f"{address[0]} is inside the cluster's {overlapping}. Give the cluster another range."
                yield self.locate(Problem(f"{HOST}.{key}", message))


def of(cluster: ClusterDocument, values: Values, options: Options) -> list[Document]:
    logins = Logins(values, options)
    found = (_node(cluster, entry, values, logins) for entry in values.entries.get("nodes", ()))
    return [node for node in found if node]


def require_roles(values: Values) -> None:
    roles = [role for entry in values.entries.get("nodes", ()) for role in _roles(entry, values)]
    if not values.entries.get("nodes"):
        return values.refuse("nodes", "A cluster.yml lists its hosts under `nodes`, and this one has none.")
    for role in ("etcd", "controlplane"):
        if role not in roles:
            values.refuse("nodes", f"No node has the role {role}.")
    if (members := roles.count("etcd")) and members % 2 == 0:
        values.warn("nodes", f"{members} etcd nodes survive no more losses than {members - 1} do. Use 1, 3 or 5.")


def _node(cluster: ClusterDocument, entry: str, values: Values, logins: Logins) -> Document | None:
    for key in ("address", "user", "role"):
        if f"{entry}.{key}" not in values:
            values.refuse(entry, f"Each node needs `{key}`.")
    if not (address := values.text(f"{entry}.address")):
        return None
    named_by = f"{entry}.hostname_override" if f"{entry}.hostname_override" in values else f"{entry}.address"
    name = (values.text(named_by) or address).lower().removesuffix(".")
    roles, labels = _roles(entry, values), values.plain(f"{entry}.labels") or {}
    if not roles and values.notes.errors:  # its own is among them, so a stand-in spares a second
        roles = {"worker"}
    spec = {
        **{key: str(role in roles).lower() for role, key in ROLES.items()},
        "desiredNodeLabels": {key: text or "" for key, text in labels.items()} if isinstance(labels, dict) else labels,
        "desiredNodeTaints": values.plain(f"{entry}.taints") or [],
    }
    node = HostDocument(cluster.part(Node, name, spec, values.place(entry)), entry, logins)
    host = node.data["spec"]["customConfig"] = _hop(node, entry, HOST, HOST_KEYS, values, logins)
    if any(f"{BASTION}.{key}" in values for key in HOP_KEYS) and _has_bastion(values):
        host["bastion"] = _hop(node, BASTION, f"{HOST}.bastion", HOP_KEYS, values, logins)
    places = {"metadata.name": named_by, "spec.desiredNodeLabels": f"{entry}.labels"}
    places |= {
        "spec.desiredNodeTaints": f"{entry}.taints",
        **{f"spec.{key}": f"{entry}.role" for key in ROLES.values()},
    }
    node.places |= {path: values.place(at) for path, at in places.items()}
    return node


def _hop(node: Document, at: str, path: str, keys: dict[str, str], values: Values, logins: Logins) -> dict[str, Any]:
    given = {name: (values.text(f"{at}.{key}"), values.place(f"{at}.{key}")) for key, name in keys.items()}
    given |= logins.of(at)
    node.places |= {path: values.place(at), **{f"{path}.{name}": place for name, (_, place) in given.items()}}
    if "sshKey" in given:
        node.places[f"{path}.passphrase"] = given["sshKey"][1]
    return {name: text for name, (text, _) in given.items() if text}


def _has_bastion(values: Values) -> bool:
    if f"{BASTION}.address" not in values:
        values.warn(BASTION, "This has no effect without an address.")
    return f"{BASTION}.address" in values


def _roles(entry: str, values: Values) -> set[str]:
    roles = set()
    for text, place in values.texts(f"{entry}.role"):
        for typed in filter(None, re.split(r"[,\s]+", text)):
            if typed.lower() in ROLES:
                roles.add(typed.lower())
            else:
                hint = suggestion(typed, ROLES) or f" Choose from {', '.join(ROLES)}."
                values.notes.errors.append(place.says(f"'{typed[:40]}' is not a role.{hint}"))
    return roles
