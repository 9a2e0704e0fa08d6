"""Supplies a cluster's nodes to the edge mesh, and wakes the mesh when they change."""

from collections.abc import Iterator
from typing import Any

from clusters.edge.mesh import wiring
from clusters.edge.values import derived
from clusters.edge.values.derived import MeshNode
from clusters.models import Cluster
from console.core.models import User
from console.core.resource import status, writes
from console.core.values.problems import Conflict, no_such
from nodes.drivers.local import bridge
from nodes.models import Node, NodePool
from nodes.values.scheduling import metadata

#: FabEdge's annotation for the addresses at which peers reach a node behind NAT.
PUBLIC_ADDRESSES = "fabedge.io/node-public-addresses"
#: The status columns that affect a node's endpoint or its tunnels.
WATCHED_COLUMNS = frozenset(
    {"phase", "address", "internal_address", "pod_cidr", "internal_spec", "internal_status"}
    | {"node_labels", "node_annotations", "owned_keys"}
)


def role_of(node: Node) -> str:
    """Return "Connector", "EdgeNode" or "". A label that Moorage set stops counting once it is no longer wanted."""
    labels = {*node.node_labels} - {*node.owned_keys.get(metadata.LABELS, ())} | {
        *node.desired_metadata[metadata.LABELS]
    }
    return next((role for role, label in derived.LABELS.items() if label in labels), "")


def read(cluster: Cluster) -> Iterator[MeshNode]:
    for node in Node.objects.filter(cluster=cluster, deleted_at=None).select_related("pool", "template"):
        annotated = (node.node_annotations | node.desired_metadata[metadata.ANNOTATIONS]).get(PUBLIC_ADDRESSES, "")
        observed_ranges = node.internal_spec.get("podCIDRs") or [node.internal_spec.get("podCIDR", "")]
        is_local = bool(node.template and node.template.superuser_only and node.internal_address)
        yield MeshNode(
            name=node.name,
            role=role_of(node),
            public_addresses=tuple(annotated.split(",")) if annotated else (node.reachable_address or node.address,),
            internal_addresses=(node.internal_address,),
            pod_ranges=tuple(observed_ranges if node.imported else [node.pod_cidr]),
            needs=(node.address, *([bridge.address_for(node.internal_address)] if is_local else [])),
        )


def mark(actor: User, cluster: Cluster, name: str, role: str) -> None:
    existing = Node.objects.filter(cluster=cluster, name=name).first()
    if not existing:
        raise Conflict(no_such(Node.noun(), name))
    with writes.editing(actor, existing) as node:
        other_labels = {key: value for key, value in node.desired_labels.items() if key not in derived.LABELS.values()}
        node.desired_labels = other_labels | ({derived.LABELS[role]: ""} if role else {})
        other = role_of(node)
        if other != role:
            raise Conflict(
                f"{node} has the label {derived.LABELS[other]} from its pool, its host's settings, its template "
                "or kubectl. Remove it there first."
            )
        writes.save(actor, node)


def _on_status(changes: list[tuple[Node, list[str]]], **_: Any) -> None:
    for cluster_uid in {node.cluster_id for node, columns in changes if WATCHED_COLUMNS.intersection(columns)}:
        wiring.wake_edge_cluster(cluster_uid)


def _on_write(obj: Node | NodePool, **_: Any) -> None:
    wiring.wake_edge_cluster(obj.cluster_id)


def connect() -> None:
    derived.sources.append(derived.NodeSource(read, mark))
    status.columns_changed.connect(_on_status, sender=Node)
    for model in (Node, NodePool):
        writes.written.connect(_on_write, sender=model)
