"""Asks a driver that lends machines for one, and tells the node's owners while there is none."""

from clusters.values.addressing import Addressing
from console.core.outcomes import Wait
from console.core.reconcile.run import Run
from console.core.values.conditions import Condition
from nodes.binaries import releases
from nodes.drivers.base import Placement
from nodes.models import Node, NodeTemplate
from nodes.models.nodes import shortage

from .owners import wake_owners


def reserve(node: Node, template: NodeTemplate, run: Run) -> None:
    before = shortage([node])
    try:
        template.implementation.reserve(_placement_of(node), template.settings, template.account)
    except Wait as wait:
        run.write(Condition("Initialized", None, wait.reason, wait.message))
        raise
    else:
        run.write(Condition("Initialized", None, "InProgress", "A host is set aside."))
    finally:
        if shortage([node]) != before:  # its phase is the same, so nothing else tells them
            wake_owners([node])


def _placement_of(node: Node) -> Placement:
    cluster = node.cluster
    addressing = Addressing.of(cluster.rke)
    return Placement(
        node=node.uid,
        cluster=cluster.uid,
        etcd=node.etcd,
        is_core=node.is_core,
        control_plane_range=cluster.rke.control_plane_cidr,
        location=cluster.group.location.name if cluster.group else "",
        ranges=(addressing.pods, addressing.services),
        architectures=releases.architectures(cluster),
    )
