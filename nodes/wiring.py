"""Which reconciler each model has, and whose change wakes whom."""

import uuid
from functools import partial
from typing import Any

from django.db import transaction

from clusters import post_restore
from clusters.edge import links
from clusters.models import Cluster
from clusters.values.built import PIVOTED
from clusters.watch import mirrors
from console.core.models import DEFAULT_TENANT, Tenant
from console.core.ops import bootstrap
from console.core.reconcile import loop
from console.core.resource import deletion, frozen, losses, status, writes
from console.core.resource.queue import wake, wake_all

from .drivers.local.driver import LocalDriver, resume_hosts
from .engine import etcd_health
from .engine.addons import reconciler as add_ons
from .engine.ipsec import reconciler as tunnels
from .engine.snapshots import copies
from .engine.snapshots import reconciler as backups
from .engine.transfer import claims
from .machines import reconciler, removal
from .machines.owners import wake_owners
from .models import AddOn, CloudCredential, EtcdCluster, Node, NodeDriver, NodePool, NodeTemplate, Snapshot
from .pools import losses as pool_losses
from .pools import reconciler as pools_reconciler
from .scheduling import metadata
from .templates import checks
from .templates import driver_install as drivers_reconciler

FIRST_TEMPLATE = "this-machine"


def _on_phases(objects: list[Node], **_: Any) -> None:
    wake_owners(objects)
    silent = [node.pk for node in objects if node.phase in ("NotReady", "Unknown") and not node.imported]
    wake_all(Node.objects.filter(pk__in=silent))  # to see whether their machines have power
    if with_members := [node.cluster_id for node in objects if node.etcd]:
        wake_all(EtcdCluster.objects.filter(cluster__in=with_members))
        wake_all(copies.verified(with_members))  # their copies, and the script that lists the members


def _on_cluster(obj: Cluster, **_: Any) -> None:
    """Gives it its network add-on, and its EtcdCluster, which a person may have made ahead of it."""
    if obj.provider_name != Cluster.ENGINE or obj.deleted_at or obj.custody:
        return
    if not (record := EtcdCluster.objects.filter(cluster=obj).first()):
        record = EtcdCluster.objects.get_or_create(tenant=obj.tenant, name=obj.name, defaults={"phase": "Pending"})[0]
        status.write(record, cluster_id=obj.pk)
    wake(record)  # which keeps the schedule of backups
    add_ons.ensure_network_addon(obj)


def _wake_pivoted(**filters: Any) -> None:
    """Something in their copies of their state has changed."""
    wake_all(Cluster.objects.filter(management_strategy=PIVOTED, **filters))


def _on_part(obj: AddOn | Snapshot, **_: Any) -> None:
    _wake_pivoted(pk=obj.cluster_id)
    if isinstance(obj, Snapshot) and obj.deleted_at:  # an older one takes its place on the hosts
        wake_all(copies.verified([obj.cluster_id]))


def _on_snapshot_phases(objects: list[Snapshot], **_: Any) -> None:
    clusters = {each.cluster_id for each in objects}
    wake_all(EtcdCluster.objects.filter(cluster__in=clusters))
    _wake_pivoted(pk__in=clusters)
    if newly_ready := [each.cluster_id for each in objects if each.phase == "Ready"]:  # which may push an older one out
        wake_all(copies.verified(newly_ready).exclude(pk__in=[each.pk for each in objects]))


def _reserve_if_local(cluster_uid: uuid.UUID) -> None:
    """A cluster that was built on local hosts stays reserved, since they may have left anything in it."""
    local = {"cluster": cluster_uid, "template__superuser_only": True, "deleted_at": None}
    has_local = any(model.objects.filter(**local).exists() for model in (NodePool, Node))
    cluster = Cluster.objects.get(pk=cluster_uid)
    if cluster.uses_engine and has_local != cluster.superuser_only and (has_local or not cluster.build_started):
        status.write(cluster, superuser_only=has_local)
        wake_all(cluster.accessgrants.all())


def _on_write(obj: Node | NodePool, **_: Any) -> None:
    if not obj.cluster.deleted_at:
        _reserve_if_local(obj.cluster_id)
    if isinstance(obj, Node):
        wake_owners([obj])
        if obj.etcd and obj.deleted_at:
            wake_all(copies.verified([obj.cluster_id]))
        if obj.deleted_at and obj.template_snapshot and not obj.condition("Removed").status:
            transaction.on_commit(partial(_sweep_if_forced, obj))
    else:
        wake_all(Cluster.objects.filter(pk=obj.cluster_id))


def _sweep_if_forced(node: Node) -> None:
    if not Node.objects.filter(pk=node.pk).exists():
        template = NodeTemplate.objects.filter(pk=str(node.template_id))
        template.update(checked_digest="")
        wake_all(template)


def _on_template(obj: NodeTemplate, **_: Any) -> None:
    wake_all(NodePool.objects.filter(template=obj))
    _wake_pivoted(tenant=obj.tenant_id)


def _on_credential(obj: CloudCredential, **_: Any) -> None:
    wake_all(NodeTemplate.objects.filter(credential=obj))
    _wake_pivoted(tenant=obj.tenant_id)


def _on_cluster_phases(objects: list[Cluster], **_: Any) -> None:
    wake_all(NodePool.objects.filter(cluster__in=objects, delete_not_ready_after__gt=0))
    wake_all(AddOn.objects.filter(cluster__in=objects, attempts=0))


def _on_start(is_first: bool, **_: Any) -> None:
    if is_first and not NodeTemplate.objects.exists():
        template = NodeTemplate(
            tenant=Tenant.objects.get(name=DEFAULT_TENANT),
            name=FIRST_TEMPLATE,
            driver=NodeDriver.objects.get(name=LocalDriver.name),
            description="Hosts on the console's own machine, with no route out.",
        )
        writes.save(None, template)
    wake_all(NodeDriver.objects.all())
    resume_hosts()
    # A new setting or a new release of Moorage may change what hosts should run. If not, none is dialled.
    wake_all(Cluster.objects.filter(provider_name=Cluster.ENGINE, build_started=True))
    wake_all(EtcdCluster.objects.all())
    wake_all(Snapshot.objects.exclude(conditions__contains=[{"type": copies.COPIED}]))


def connect() -> None:
    loop.register(NodeDriver, drivers_reconciler.reconcile)
    loop.register(CloudCredential, checks.reconcile_credential)
    loop.register(NodeTemplate, checks.reconcile_template)
    loop.register(NodePool, pools_reconciler.reconcile)
    loop.register(Node, reconciler.reconcile)
    loop.register(EtcdCluster, etcd_health.reconcile)
    deletion.register(NodeDriver, [drivers_reconciler.REMOVE_FILES])
    loop.register(Snapshot, backups.reconcile)
    loop.register(AddOn, add_ons.reconcile)
    loop.guards.append(claims.guard)
    frozen.rules.append(claims.why_frozen)
    losses.register(NodePool, pool_losses.of_edit)
    mirrors.optional.append(claims.ClaimMirror)
    links.installers.append(tunnels.reconcile_tunnels)
    post_restore.steps.append(add_ons.install_again)
    deletion.register(Snapshot, backups.DELETION_STEPS)
    deletion.register(AddOn, [add_ons.FINALIZER])
    deletion.register(Node, removal.NODE_DELETION_STEPS)
    deletion.register(NodePool, [removal.REMOVE_NODES])
    metadata.connect()
    status.phases_changed.connect(_on_snapshot_phases, sender=Snapshot)
    writes.written.connect(_on_part, sender=Snapshot)
    writes.written.connect(_on_part, sender=AddOn)
    status.phases_changed.connect(_on_phases, sender=Node)
    writes.written.connect(_on_write, sender=Node)
    writes.written.connect(_on_write, sender=NodePool)
    writes.written.connect(_on_cluster, sender=Cluster)
    writes.written.connect(_on_template, sender=NodeTemplate)
    writes.written.connect(_on_credential, sender=CloudCredential)
    status.phases_changed.connect(_on_cluster_phases, sender=Cluster)
    bootstrap.starting.connect(_on_start)
