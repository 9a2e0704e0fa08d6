"""Asks for an examination or a repair, as the API, the pages and the pools do."""

from django.utils import timezone

from console.core.models import Event, User
from console.core.resource import writes
from console.core.resource.queue import wake
from console.core.values.problems import Conflict
from nodes.engine.upgrade.actions import require_built
from nodes.models import HostHealth, Node


def require_host(node: Node) -> HostHealth:
    """Raise Conflict unless Moorage has set up this node's host, and may use it now."""
    if node.imported:
        raise Conflict("Moorage did not provision this node, and has no access to its host.")
    require_built(node.cluster)
    health = HostHealth.of(node)
    if health is None or node.deleted_at:
        raise Conflict("The node is being deleted." if node.deleted_at else "The node has not joined yet.")
    if node.power != "on":
        raise Conflict("The machine has no power.")
    return health


def request_examination(actor: User, node: Node) -> Node:
    with writes.editing(actor, node) as current:
        health = _require_working_reconciler(current)
        health.store(system={**health.system, "read_at": None})
        HostHealth.examine_soon(Node.objects.filter(pk=node.pk))
    return current


def request_repair(actor: User, node: Node) -> Node:
    with writes.editing(actor, node) as current:
        health = _require_working_reconciler(current)
        if not health.offered_repairs:
            raise Conflict("Its diagnosis has nothing that Moorage can repair.")
        if current.cluster.restore or current.cluster.halted:
            raise Conflict("The cluster is being restored." if current.cluster.restore else "Retry the cluster first.")
        Event.record(current, "RepairAsked", f"Asked for a repair. {' '.join(health.offered_repairs)}", actor=actor)
        ask_for_repair(current, health)
    return current


def ask_for_repair(node: Node, health: HostHealth) -> None:
    health.store(repair_asked_at=timezone.now())
    wake(node.cluster)


def _require_working_reconciler(node: Node) -> HostHealth:
    health = require_host(node)
    if node.halted:
        raise Conflict("A step has failed on this node. Retry that first.")
    return health
