"""Derives a managed cluster's ranges and endpoints from its settings and its nodes."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Any

from clusters.edge.values import addresses
from clusters.models import Cluster
from clusters.values.addressing import Addressing
from console.core.models import User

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
class MeshNode:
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
    """Gives the mesh access to nodes, which belong to a higher app. That app appends one to `sources` at startup."""

    #: Lists the cluster's nodes. It is called during admission, so it may only read the database.
    read: Callable[[Cluster], Iterable[MeshNode]]
    #: Sets or clears a named node's role for a user. Raises Conflict if the role's label comes from elsewhere.
    mark: Callable[[User, Cluster, str, str], None]


sources: list[NodeSource] = []


def nodes_of(cluster: Cluster) -> list[MeshNode]:
    return [node for source in sources for node in source.read(cluster)]


@dataclass(frozen=True)
class Derived:
    cidrs: list[str]
    endpoints: Stored
    needed_addresses: list[str]


def derive(cluster: Cluster, name: str, entered_cidrs: list[str]) -> Derived:
    """Reads only the database. `entered_cidrs` is ignored for a cluster that the engine builds."""
    nodes = nodes_of(cluster)
    inner = [node for node in nodes if node.role != EDGE_NODE]
    edge_nodes = [node for node in nodes if node.role == EDGE_NODE and _has_usable_name(name, node)]
    subnets = [cidr for node in inner for cidr in node.pod_ranges]
    if cluster.uses_engine:
        addressing = Addressing.of(cluster.rke)
        cidrs = [str(addressing.pods), str(addressing.services)]
        subnets = _subtract_edge_nodes(cidrs, edge_nodes)  # the whole range, so that a new node changes no tunnel
    elif entered_cidrs:  # some CNIs ignore a node's podCIDR, so only the whole range is sure to hold every pod
        cidrs, subnets = entered_cidrs, _subtract_edge_nodes(entered_cidrs, edge_nodes)
    else:
        cidrs = _hosted_ranges(cluster)
        subnets = _subtract_edge_nodes(cidrs, edge_nodes) or subnets
    endpoints = [_endpoint(f"{name}.{node.name}", EDGE_NODE, [node], [node], node.pod_ranges) for node in edge_nodes]
    if connectors := [node for node in inner if node.role == CONNECTOR]:
        endpoints.insert(0, _endpoint(f"{name}.{CONNECTOR_NAME}", CONNECTOR, connectors, inner, subnets))
    needed = (address for node in nodes for address in (*node.internal_addresses, *node.public_addresses, *node.needs))
    return Derived(
        cidrs, [endpoint.stored() for endpoint in endpoints], list(_valid(addresses.parse_node_subnet, needed))
    )


def _has_usable_name(cluster: str, node: MeshNode) -> bool:
    return node.name not in (CONNECTOR_NAME, CLIENT_NAME) and is_name_in(cluster, f"{cluster}.{node.name}")


def _endpoint(
    name: str, type: str, gateways: Sequence[MeshNode], behind: Sequence[MeshNode], subnets: Iterable[str]
) -> TunnelEndpoint:
    return TunnelEndpoint(
        name,
        identity_of(name),
        type,
        _valid(addresses.parse_public_address, (address for node in gateways for address in node.public_addresses)),
        _valid(addresses.parse_range, subnets),
        _valid(addresses.parse_node_subnet, (address for node in behind for address in node.internal_addresses)),
    )


def _hosted_ranges(cluster: Cluster) -> list[str]:
    ranges = []
    for column, keys in HOSTED_RANGES.items():
        config = getattr(cluster, column) or {}
        ranges += [config.get(key, "") for key in keys]
    return list(_valid(addresses.parse_range, ranges))


def _subtract_edge_nodes(cidrs: list[str], edge_nodes: Sequence[MeshNode]) -> list[str]:
    networks: list[Any] = [ip_network(cidr) for cidr in cidrs]
    pod_ranges = [cidr for node in edge_nodes for cidr in node.pod_ranges]
    for hole in map(ip_network, _valid(addresses.parse_range, pod_ranges)):
        remaining = []
        for network in networks:
            if not network.overlaps(hole):
                remaining.append(network)
            elif network.prefixlen < hole.prefixlen:
                remaining += network.address_exclude(hole)
        networks = remaining
    return [str(network) for network in sorted(networks, key=lambda network: (network.version, network))]


def _valid(convert: Callable[[str], str], texts: Iterable[str]) -> tuple[str, ...]:
    """Skip the values that a user could not enter either, since a node can report anything."""
    valid = []
    for text in texts:
        with suppress(ValueError):
            valid.append(convert(text.strip()))
    return tuple(dict.fromkeys(valid))
