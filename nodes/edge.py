"""Tells a mesh about a cluster's nodes."""

from collections.abc import Iterator
from typing import Any

from django.db.models.signals import post_save

from clusters.edge import survey, wiring
from clusters.edge.survey import SurveyedNode
from clusters.models import Cluster
from console.core import writes

from .drivers.local import bridge
from .endpoints import address_of
from .models import Node, NodePool
from .scheduling import marks

#: As in FabEdge: where peers dial a node that is behind NAT.
PUBLIC_ADDRESSES = "fabedge.io/node-public-addresses"
#: The status columns that bear on a node's endpoint or on its tunnels.
FOLLOWED = frozenset(
    {"phase", "address", "internal_address", "pod_cidr", "internal_spec", "internal_status"}
    | {"node_labels", "node_annotations"}
)


def role_of(node: Node) -> str:
    """Connector, EdgeNode or nothing. A label counts once it is asked for, and until it is off the node."""
    labels = node.node_labels | node.wanted_marks[marks.LABELS]
    return next((role for role, label in survey.LABELS.items() if label in labels), "")


def read(cluster: Cluster) -> Iterator[SurveyedNode]:
    for node in Node.objects.filter(cluster=cluster, deleted_at=None).select_related("pool", "template"):
        annotated = (node.node_annotations | node.wanted_marks[marks.ANNOTATIONS]).get(PUBLIC_ADDRESSES, "")
        seen_ranges = node.internal_spec.get("podCIDRs") or [node.internal_spec.get("podCIDR", "")]
        is_local = bool(node.template and node.template.superuser_only and node.internal_address)
        yield SurveyedNode(
            name=node.name,
            role=role_of(node),
            public_addresses=tuple(annotated.split(",")) if annotated else (address_of(node) or node.address,),
            internal_addresses=(node.internal_address,),
            pod_ranges=tuple(seen_ranges if node.imported else [node.pod_cidr]),
            needs=(node.address, *([bridge.address_for(node.internal_address)] if is_local else [])),
        )


def _on_status(instance: Node, update_fields: frozenset[str] | None, **_: Any) -> None:
    if FOLLOWED & (update_fields or set()):
        wiring.wake_for(instance.cluster_id)


def _on_write(obj: Node | NodePool, **_: Any) -> None:
    wiring.wake_for(obj.cluster_id)


def connect() -> None:
    survey.readers.append(read)
    post_save.connect(_on_status, sender=Node)
    for model in (Node, NodePool):
        writes.written.connect(_on_write, sender=model)
