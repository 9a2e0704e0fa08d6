"""The ends of tunnels: as people and members state them, as they are stored, and as values."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from console.core.values import names, nested
from console.core.values.problems import Invalid, Problem

from . import values

Stored = list[dict[str, Any]]

CONNECTOR, EDGE_NODE = TYPES = ("Connector", "EdgeNode")
IKE_PORT = 500
COUNTRY, ORGANIZATION = "CN", "fabedge.io"
#: After the cluster's name and a dot: its connector, and the certificate with which its member calls the host API.
CONNECTOR_NAME, CLIENT_NAME = "connector", "fabedge-client"
ORGANIZATION_PATTERN = r"[A-Za-z0-9](?:[-A-Za-z0-9._ ]{0,62}[A-Za-z0-9])?"
MAX_ENDPOINTS, MAX_VALUES_IN_ALL = 1000, 12000


@dataclass(frozen=True)
class TunnelEndpoint:
    name: str
    #: The subject of its certificate.
    id: str
    type: str
    public_addresses: tuple[str, ...]
    subnets: tuple[str, ...]
    #: Bare addresses, or ranges.
    node_subnets: tuple[str, ...]
    port: int = IKE_PORT

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Self:
        public, subnets, nodes = (tuple(stored.get(key, ())) for key in ("publicAddresses", "subnets", "nodeSubnets"))
        return cls(stored["name"], stored["id"], stored["type"], public, subnets, nodes, stored.get("port", IKE_PORT))

    def stored(self) -> dict[str, Any]:
        """In FabEdge's shape, which leaves out what is empty and the usual port."""
        whole = {
            "id": self.id,
            "name": self.name,
            "publicAddresses": list(self.public_addresses),
            "subnets": list(self.subnets),
            "nodeSubnets": list(self.node_subnets),
            "type": self.type,
            "port": self.port != IKE_PORT and self.port,
        }
        return {key: value for key, value in whole.items() if value}

    @property
    def lacks(self) -> list[str]:
        """An endpoint that lacks any of these is kept, but no peer is told of it."""
        parts = {"public addresses": self.public_addresses, "subnets": self.subnets, "node subnets": self.node_subnets}
        return [title for title, part in parts.items() if not part]

    @property
    def cluster_name(self) -> str:
        return self.name.partition(".")[0]


class Endpoint(nested.Settings):
    id: str = ""
    name: str
    public_addresses: Annotated[list[str], BeforeValidator(partial(values.each, values.as_public_address))] = []
    subnets: Annotated[list[str], BeforeValidator(partial(values.each, values.as_range))] = []
    node_subnets: Annotated[list[str], BeforeValidator(partial(values.each, values.as_node_subnet))] = []
    type: str = ""
    port: int = Field(IKE_PORT, ge=1, le=65535)


def identity_of(name: str, organization: str = ORGANIZATION) -> str:
    return f"C={COUNTRY}, O={organization}, CN={name}"


def is_name_in(cluster: str, name: str) -> bool:
    """The dot matters: `edge2.connector` is not one of `edge`."""
    return name.startswith(f"{cluster}.") and names.is_dns_name(name)


def parse(given: object, cluster: str, field: str) -> Stored:
    """Raises Invalid."""
    if not isinstance(given, list):
        raise Invalid(Problem(field, "Expected a list."))
    if len(given) > MAX_ENDPOINTS:
        raise Invalid(Problem(field, f"There may be at most {MAX_ENDPOINTS:,}."))
    ends: dict[str, TunnelEndpoint] = {}
    problems: list[Problem] = []
    count = 0
    for number, item in enumerate(given):
        path = f"{field}.{number}"
        try:
            end = _end(nested.parse(Endpoint, item, path), cluster, path)
        except Invalid as invalid:
            problems += invalid.problems
            continue
        if ends.setdefault(end.name, end) is not end:
            problems.append(Problem(f"{path}.name", f"'{end.name}' appears twice."))
        count += len(end.public_addresses) + len(end.subnets) + len(end.node_subnets)
        if count > MAX_VALUES_IN_ALL:
            raise Invalid(Problem(field, f"They may hold at most {MAX_VALUES_IN_ALL:,} addresses and ranges in all."))
    if problems:
        raise Invalid(*problems)
    return [end.stored() for end in ends.values()]


def _end(given: Endpoint, cluster: str, path: str) -> TunnelEndpoint:
    def refusal(key: str, message: str) -> Invalid:
        return Invalid(Problem(f"{path}.{key}", message))

    name = (given.name if "." in given.name else f"{cluster}.{given.name}").lower()
    if not is_name_in(cluster, name):
        raise refusal("name", f"'{given.name[:80]}' is not of the form {cluster}.NODE, such as {cluster}.connector.")
    if name == f"{cluster}.{CLIENT_NAME}":
        raise refusal("name", f"'{name}' is kept for the member's own certificate.")
    usual_type = CONNECTOR if name == f"{cluster}.{CONNECTOR_NAME}" else EDGE_NODE
    if not (type := {each.lower(): each for each in TYPES}.get((given.type or usual_type).lower())):
        raise refusal("type", f"Choose {' or '.join(TYPES)}.")
    subject = rf"C={COUNTRY}, *O=({ORGANIZATION_PATTERN}), *CN={re.escape(name)}"
    if not (found := re.fullmatch(subject, given.id or identity_of(name))):
        raise refusal("id", f"The id must be the subject of its certificate, as in '{identity_of(name)}'.")
    lists = tuple(given.public_addresses), tuple(given.subnets), tuple(given.node_subnets)
    return TunnelEndpoint(name, identity_of(name, found[1]), type, *lists, given.port)
