"""Releases a running cluster from this console, and reclaims it."""

from asgiref.sync import async_to_sync
from django.core.exceptions import PermissionDenied

from clusters.models import Cluster
from clusters.values.built import RELEASED
from console.core.models import Event, User
from console.core.resource import status, writes
from console.core.values.conditions import Condition
from console.core.values.problems import Conflict, Invalid, Problem
from nodes.engine.upgrade.actions import require_built
from nodes.engine.upgrade.record import Rollout
from nodes.models import Operation

from . import bundle, claims, envelope, rules


def release(actor: User, cluster: Cluster, passphrase: str) -> str:
    """Return the encrypted bundle. The record stays until it is deleted, so a lost response can be requested again."""
    with writes.editing(actor, cluster) as current:
        require_superuser(actor)
        if current.custody != RELEASED:
            require_built(current)
            _require_idle(current)
        if len(passphrase.strip()) < rules.MIN_PASSPHRASE_LENGTH:
            raise Invalid(Problem("passphrase", rules.TOO_SHORT))
        status.write(current, tenure=current.tenure or claims.Claim.after("").epoch)
        claims.step_down(current, RELEASED, "It was released. It keeps running, and this console leaves it alone.")
        Event.record(current, "BundleIssued", "Released the cluster, and issued its bundle", actor=actor)
        document = bundle.pack(current)
    return envelope.encrypt(document, passphrase)


def reclaim(actor: User, cluster: Cluster, *, force: bool = False) -> Cluster:
    """Take the cluster back, so its bundles can be adopted only by force. `force` takes it from another console."""
    writes.require_change(actor, cluster)
    require_superuser(actor)
    rival = async_to_sync(claims.read_claim)(cluster.connection) if force and cluster.connection else None
    with writes.editing(actor, cluster) as current:
        if not current.custody:
            raise Conflict("This console manages the cluster already.")
        if current.custody != RELEASED and not force:
            raise Conflict(f"Another console has adopted it. Release it there. {rules.BY_FORCE}")
        highest = rival.epoch if rival and rival.supersedes(current.tenure) else current.tenure
        managed = Condition(claims.MANAGED, True, claims.MANAGED, "This console took it back.")
        status.write(current, managed, custody="", tenure=claims.Claim.after(highest).epoch)
        Event.record(current, "Reclaimed", "Took the cluster back", actor=actor)
        claims.interrupt(current)
    return current


def require_superuser(actor: User) -> None:
    if not actor.is_superuser:
        raise PermissionDenied(rules.ONLY_SUPERUSERS)


def _require_idle(cluster: Cluster) -> None:
    rollout = Rollout.of(cluster)
    if cluster.restore or rollout.trial or rollout.cordoned:
        raise Conflict("Wait for the restore to end." if cluster.restore else "Pause the plan, and let its step end.")
    for operation in Operation.unfinished(cluster):
        if operation.has_started:
            raise Conflict(f"Let the operation {operation} finish, or cancel it.")
    for node in cluster.nodes.filter(imported=False, halted=False):
        if node.deleted_at or not node.condition("Saved").status:
            raise Conflict(f"Wait for {node}, whose machine is being {'removed' if node.deleted_at else 'made'}.")
