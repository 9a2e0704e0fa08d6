"""The ranges and endpoints of a cluster that Moorage manages, worked out from its settings and its nodes."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Any

from clusters.models import Cluster
from clusters.values.addressing import Addressing
from console.core.models import User

from . import values
from .endpoints import (
    CLIENT_NAME,
    CONNECTOR,
    CONNECTOR_NAME,
    EDGE_NODE,
    Stored,
    TunnelEndpoint,
    identity_of,
    is_name_in,
)

#: The node label that gives each role, whatever its value. A node with both is a connector.
LABELS = {CONNECTOR: "node-role.kubernetes.io/connector", EDGE_NODE: "node-role.kubernetes.io/edge"}
#: The settings of a hosted cluster that hold its ranges, by their column.
HOSTED_RANGES = {"aks_config": ("podCidr", "serviceCidr"), "gke_config": ("clusterIpv4Cidr",)}


@dataclass(frozen=True)
class SurveyedNode:
    name: str
    #: One of the endpoint types, or empty.
    role: str
    public_addresses: tuple[str, ...]
    internal_addresses: tuple[str, ...]
    pod_ranges: tuple[str, ...]
    #: Other addresses that it must keep reaching, such as the console's.
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class NodeSource:
    read: Callable[[Cluster], Iterable[SurveyedNode]]
    #: Gives the node of that name a role, or none. Raises Conflict where its label is not the node's own.
    mark: Callable[[User, Cluster, str, str], None]


#: The layer that knows nodes adds itself.
sources: list[NodeSource] = []


def nodes_of(cluster: Cluster) -> list[SurveyedNode]:
    return [node for source in sources for node in source.read(cluster)]


@dataclass(frozen=True)
class Survey:
    cidrs: list[str]
    endpoints: Stored
    needed_addresses: list[str]


def of(cluster: Cluster, name: str, stated_cidrs: list[str]) -> Survey:
    """Reads only the database. Stated ranges count where the engine did not choose them."""
    nodes = nodes_of(cluster)
    inner = [node for node in nodes if node.role != EDGE_NODE]
    edge_nodes = [node for node in nodes if node.role == EDGE_NODE and _can_be_named(name, node)]
    subnets = [each for node in inner for each in node.pod_ranges]
    if cluster.uses_engine:
        addressing = Addressing.of(cluster.rke)
        cidrs = [str(addressing.pods), str(addressing.services)]
        subnets = _without(cidrs, edge_nodes)  # whole, so that a new node changes no tunnel
    elif stated_cidrs:  # some networks pay no heed to a node's podCIDR, so only the whole is sure to hold every pod
        cidrs, subnets = stated_cidrs, _without(stated_cidrs, edge_nodes)
    else:
        cidrs = _hosted_ranges(cluster)
        subnets = _without(cidrs, edge_nodes) or subnets
    ends = [_end(f"{name}.{node.name}", EDGE_NODE, [node], [node], node.pod_ranges) for node in edge_nodes]
    if connectors := [node for node in inner if node.role == CONNECTOR]:
        ends.insert(0, _end(f"{name}.{CONNECTOR_NAME}", CONNECTOR, connectors, inner, subnets))
    needed = (each for node in nodes for each in (*node.internal_addresses, *node.public_addresses, *node.needs))
    return Survey(cidrs, [end.stored() for end in ends], list(_sound(values.as_node_subnet, needed)))


def _can_be_named(cluster: str, node: SurveyedNode) -> bool:
    return node.name not in (CONNECTOR_NAME, CLIENT_NAME) and is_name_in(cluster, f"{cluster}.{node.name}")


def _end(
    name: str, type: str, dialled: Sequence[SurveyedNode], behind: Sequence[SurveyedNode], subnets: Iterable[str]
) -> TunnelEndpoint:
    return TunnelEndpoint(
        name,
        identity_of(name),
        type,
        _sound(values.as_public_address, (each for node in dialled for each in node.public_addresses)),
        _sound(values.as_range, subnets),
        _sound(values.as_node_subnet, (each for node in behind for each in node.internal_addresses)),
    )


def _hosted_ranges(cluster: Cluster) -> list[str]:
    stated = ((getattr(cluster, column) or {}).get(key, "") for column, keys in HOSTED_RANGES.items() for key in keys)
    return list(_sound(values.as_range, stated))


def _without(cidrs: list[str], edge_nodes: Sequence[SurveyedNode]) -> list[str]:
    left: list[Any] = [ip_network(each) for each in cidrs]
    for hole in map(ip_network, _sound(values.as_range, (each for node in edge_nodes for each in node.pod_ranges))):
        cut = [each for each in left if each.overlaps(hole)]
        left = [each for each in left if each not in cut]
        left += (part for each in cut if each.prefixlen < hole.prefixlen for part in each.address_exclude(hole))
    return [str(each) for each in sorted(left, key=lambda each: (each.version, each))]


def _sound(convert: Callable[[str], str], texts: Iterable[str]) -> tuple[str, ...]:
    """A node can report anything, so what a person could not enter is passed over."""
    kept = []
    for text in texts:
        with suppress(ValueError):
            kept.append(convert(text.strip()))
    return tuple(dict.fromkeys(kept))
