"""Tunnel endpoints: the value type, its stored form, and the validation of what users and members send."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from clusters.edge.values import addresses
from console.core.values import names, nested
from console.core.values.problems import Invalid, Problem

Stored = list[dict[str, Any]]

CONNECTOR, EDGE_NODE = TYPES = ("Connector", "EdgeNode")
IKE_PORT = 500
COUNTRY = "CN"
ORGANIZATION = "fabedge.io"
CONNECTOR_NAME = "connector"
#: CLUSTER.fabedge-client is the name in the certificate with which a member calls the host API.
CLIENT_NAME = "fabedge-client"
ORGANIZATION_PATTERN = r"[A-Za-z0-9](?:[-A-Za-z0-9._ ]{0,62}[A-Za-z0-9])?"
MAX_ENDPOINTS = 1000
MAX_TOTAL_VALUES = 12000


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
        """Return FabEdge's JSON form, which leaves out empty lists and the default port."""
        fields = {
            "id": self.id,
            "name": self.name,
            "publicAddresses": list(self.public_addresses),
            "subnets": list(self.subnets),
            "nodeSubnets": list(self.node_subnets),
            "type": self.type,
            "port": None if self.port == IKE_PORT else self.port,
        }
        return {key: value for key, value in fields.items() if value}

    @property
    def missing(self) -> list[str]:
        """The titles of the lists that are empty. An endpoint with any is stored, but is not sent to peers."""
        parts = {"public addresses": self.public_addresses, "subnets": self.subnets, "node subnets": self.node_subnets}
        return [title for title, part in parts.items() if not part]

    @property
    def cluster_name(self) -> str:
        return self.name.partition(".")[0]


class EndpointInput(nested.Settings):
    id: str = ""
    name: str
    public_addresses: Annotated[
        list[str], BeforeValidator(partial(addresses.parse_list, addresses.parse_public_address))
    ] = []
    subnets: Annotated[list[str], BeforeValidator(partial(addresses.parse_list, addresses.parse_range))] = []
    node_subnets: Annotated[list[str], BeforeValidator(partial(addresses.parse_list, addresses.parse_node_subnet))] = []
    type: str = ""
    port: int = Field(IKE_PORT, ge=1, le=65535)


def identity_of(name: str, organization: str = ORGANIZATION) -> str:
    return f"C={COUNTRY}, O={organization}, CN={name}"


def is_name_in(cluster: str, name: str) -> bool:
    """Whether the name belongs to the cluster. The dot matters: `edge2.connector` does not belong to `edge`."""
    return name.startswith(f"{cluster}.") and names.is_dns_name(name)


def parse(given: object, cluster: str, field: str) -> Stored:
    """Validate a cluster's endpoints, and return their stored form. Raises Invalid."""
    if not isinstance(given, list):
        raise Invalid(Problem(field, "Expected a list."))
    if len(given) > MAX_ENDPOINTS:
        raise Invalid(Problem(field, f"There may be at most {MAX_ENDPOINTS:,}."))
    endpoints: dict[str, TunnelEndpoint] = {}
    problems: list[Problem] = []
    count = 0
    for number, item in enumerate(given):
        path = f"{field}.{number}"
        try:
            endpoint = _validate(nested.parse(EndpointInput, item, path), cluster, path)
        except Invalid as invalid:
            problems += invalid.problems
            continue
        if endpoints.setdefault(endpoint.name, endpoint) is not endpoint:
            problems.append(Problem(f"{path}.name", f"'{endpoint.name}' appears twice."))
        count += len(endpoint.public_addresses) + len(endpoint.subnets) + len(endpoint.node_subnets)
        if count > MAX_TOTAL_VALUES:
            raise Invalid(Problem(field, f"They may hold at most {MAX_TOTAL_VALUES:,} addresses and ranges in all."))
    if problems:
        raise Invalid(*problems)
    return [endpoint.stored() for endpoint in endpoints.values()]


def _validate(given: EndpointInput, cluster: str, path: str) -> TunnelEndpoint:
    def refusal(key: str, message: str) -> Invalid:
        return Invalid(Problem(f"{path}.{key}", message))

    name = (given.name if "." in given.name else f"{cluster}.{given.name}").lower()
    if not is_name_in(cluster, name):
        raise refusal("name", f"'{given.name[:80]}' is not of the form {cluster}.NODE, such as {cluster}.connector.")
    if name == f"{cluster}.{CLIENT_NAME}":
        raise refusal("name", f"'{name}' is reserved for the member's own certificate.")
    default_type = CONNECTOR if name == f"{cluster}.{CONNECTOR_NAME}" else EDGE_NODE
    type = {known.lower(): known for known in TYPES}.get((given.type or default_type).lower())
    if not type:
        raise refusal("type", f"Choose {' or '.join(TYPES)}.")
    subject = rf"C={COUNTRY}, *O=({ORGANIZATION_PATTERN}), *CN={re.escape(name)}"
    match = re.fullmatch(subject, given.id or identity_of(name))
    if not match:
        raise refusal("id", f"The id must be the subject of its certificate, as in '{identity_of(name)}'.")
    lists = tuple(given.public_addresses), tuple(given.subnets), tuple(given.node_subnets)
    return TunnelEndpoint(name, identity_of(name, match[1]), type, *lists, given.port)
