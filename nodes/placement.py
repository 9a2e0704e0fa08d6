"""What a node asks of a driver that lends machines."""

from clusters.addressing import Addressing

from .drivers.base import Placement
from .engine import releases
from .models import Node


def placement_of(node: Node) -> Placement:
    cluster = node.cluster
    addressing = Addressing.of(cluster.rke)
    return Placement(
        node=node.uid,
        cluster=cluster.uid,
        etcd=node.etcd,
        is_core=node.is_member,
        location=cluster.group.location.name if cluster.group else "",
        ranges=(addressing.pods, addressing.services),
        architectures=releases.architectures(cluster),
    )
