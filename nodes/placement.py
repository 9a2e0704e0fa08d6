"""Asks a driver that lends machines for one, and tells the node's owners while there is none."""

from collections.abc import Iterable

from clusters.addressing import Addressing
from console.core.conditions import Condition
from console.core.reconcile.outcomes import Wait
from console.core.reconcile.run import Run

from .drivers.base import TOO_FEW, Placement
from .engine import releases
from .models import Node, NodeTemplate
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


def shortage(nodes: Iterable[Node]) -> str:
    """Why some of these have no machine to borrow. Empty if none waits for one."""
    found = (node.condition("Initialized") for node in nodes if not node.deleted_at)
    return next((each.message for each in found if each.reason == TOO_FEW), "")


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
