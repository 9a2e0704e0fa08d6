"""Connects this app to the core: its reconcilers, its finalizers, and which changes wake which objects."""

from functools import partial
from typing import Any

from django.db import transaction
from django.dispatch import receiver

from clusters import post_restore
from clusters.edge.mesh import links
from clusters.models import Cluster, providers
from clusters.providers import imported
from clusters.values.built import PIVOTED
from clusters.watch import identity, mirrors
from console.core.models import DEFAULT_TENANT, Tenant, events
from console.core.ops import bootstrap
from console.core.reconcile import loop
from console.core.resource import deletion, frozen, losses, status, writes
from console.core.resource.queue import wake, wake_all

from .check import reconciler as check_reconciler
from .drivers import registry
from .drivers.amazonec2.driver import Ec2Driver
from .drivers.hetzner.driver import HetznerDriver
from .drivers.local.driver import LocalDriver, resume_hosts
from .drivers.ssh import SshDriver
from .engine import etcd_health
from .engine.addons import reconciler as addon_reconciler
from .engine.install.cluster_objects import DnsObjectsMirror
from .engine.ipsec.reconciler import reconcile_tunnels
from .engine.operations import reconciler as operation_reconciler
from .engine.operations import rotation
from .engine.phases import policy
from .engine.provider import Engine
from .engine.snapshots import copies
from .engine.snapshots import reconciler as snapshot_reconciler
from .engine.transfer import claims
from .fleet import reconciler as fleet_reconciler
from .machines import removal
from .machines.owners import wake_pool_and_cluster
from .machines.reconciler import reconcile_node
from .models import (
    AddOn,
    CloudCredential,
    ClusterCheck,
    EtcdCluster,
    FleetUpdate,
    HostHealth,
    KubernetesRelease,
    Node,
    NodeDriver,
    NodePool,
    NodeTemplate,
    Operation,
    ReleaseSource,
    Snapshot,
)
from .models.nodes import HOST_HEALTHY
from .pools.actions import losses_of_deletion, losses_of_edit
from .pools.reconciler import reconcile_pool
from .releases import rules as release_rules
from .scheduling import metadata
from .scheduling.metadata import wake_nodes_if_changed
from .status.endpoints import HostPortMirror
from .status.mirror import NodeMirror, recount_ready_nodes
from .status.serving import ServingMirror
from .takeover import reconciler as takeover
from .takeover.conversion import kube_proxy
from .templates.checks import reconcile_credential, reconcile_template
from .templates.driver_install import REMOVE_FILES, reconcile_driver

FIRST_TEMPLATE = "this-machine"
UNHEALTHY_PHASES = ("Unavailable", "Degraded")


def connect() -> None:
    """Fill the registries. The signal receivers below connect themselves when this module is imported."""
    for driver in (LocalDriver(), SshDriver(), Ec2Driver(), HetznerDriver()):
        registry.register(driver)
    providers.register(Engine())
    imported.reconcilers.append(takeover.reconcile)

    loop.register(NodeDriver, reconcile_driver)
    loop.register(CloudCredential, reconcile_credential)
    loop.register(NodeTemplate, reconcile_template)
    loop.register(NodePool, reconcile_pool)
    loop.register(Node, reconcile_node)
    loop.register(EtcdCluster, etcd_health.reconcile)
    loop.register(Snapshot, snapshot_reconciler.reconcile)
    loop.register(AddOn, addon_reconciler.reconcile)
    loop.register(ClusterCheck, check_reconciler.reconcile)
    loop.register(Operation, operation_reconciler.reconcile)
    loop.register(FleetUpdate, fleet_reconciler.reconcile)

    deletion.register(NodeDriver, [REMOVE_FILES])
    deletion.register(NodePool, [removal.REMOVE_NODES])
    deletion.register(Node, removal.NODE_DELETION_STEPS)
    deletion.register(Snapshot, snapshot_reconciler.DELETION_STEPS)
    deletion.register(AddOn, [addon_reconciler.FINALIZER])
    deletion.register(ClusterCheck, [check_reconciler.FINALIZER])
    deletion.register(Operation, [operation_reconciler.FINALIZER])

    # What holds back a reconcile, refuses a write, or asks for confirmation.
    loop.guards.extend([identity.guard, claims.guard])
    frozen.rules.append(claims.why_frozen)
    events.shared_histories.append(EtcdCluster)
    losses.register(NodePool, losses_of_edit)
    losses.deletion_rules[NodePool] = losses_of_deletion

    # What this app adds to clusters.
    mirrors.registered.extend([NodeMirror, HostPortMirror, ServingMirror])
    mirrors.optional.extend([DnsObjectsMirror, claims.ClaimMirror])
    links.installers.append(reconcile_tunnels)
    post_restore.hooks.extend([addon_reconciler.reinstall_after_restore, metadata.remove_restored_metadata])
    post_restore.hooks.extend([rotation.refresh_restored_objects, kube_proxy.delete_after_restore])


@receiver(bootstrap.starting)
def _on_console_start(is_first: bool, **_: Any) -> None:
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
    # A new setting or a new Moorage may change what hosts should run. If nothing changed, no host is contacted.
    wake_all(Cluster.objects.filter(provider_name=Cluster.ENGINE, build_started=True))
    wake_all(EtcdCluster.objects.all())
    wake_all(Snapshot.objects.exclude(conditions__contains=[{"type": copies.COPIED}]))


@receiver(writes.written, sender=Cluster)
def _on_cluster_written(obj: Cluster, before: Cluster | None, **_: Any) -> None:
    """Give the cluster its network add-on and its EtcdCluster, which a user may have created in advance."""
    if obj.provider_name != Cluster.ENGINE or obj.deleted_at or obj.custody:
        return
    etcd = EtcdCluster.objects.filter(cluster=obj).first()
    if not etcd:
        etcd = EtcdCluster.objects.get_or_create(tenant=obj.tenant, name=obj.name, defaults={"phase": "Pending"})[0]
        status.write(etcd, cluster_id=obj.pk)
    wake(etcd)  # its reconciler schedules the snapshots
    addon_reconciler.ensure_network_addon(obj)
    policy.report_before_build(obj)
    release_rules.warn_of_end_of_life(obj, before)


@receiver(writes.written, sender=ReleaseSource)
@receiver(writes.written, sender=KubernetesRelease)
def _on_catalogue_written(**_: Any) -> None:
    wake_all(Cluster.objects.filter(provider_name=Cluster.ENGINE))


@receiver(status.phases_changed, sender=Cluster)
def _on_cluster_phases(objects: list[Cluster], **_: Any) -> None:
    wake_all(NodePool.objects.filter(cluster__in=objects, delete_not_ready_after__gt=0))
    wake_all(AddOn.objects.filter(cluster__in=objects, attempts=0))
    if unhealthy := [cluster for cluster in objects if cluster.uses_engine and cluster.phase in UNHEALTHY_PHASES]:
        wake_all(EtcdCluster.objects.filter(cluster__in=unhealthy))
        HostHealth.examine_soon(Node.objects.filter(cluster__in=unhealthy).exclude(standing=""))


@receiver(status.phases_changed, sender=EtcdCluster)
def _on_etcd_phases(objects: list[EtcdCluster], **_: Any) -> None:
    HostHealth.examine_soon(Node.objects.filter(cluster__in=[etcd.cluster_id for etcd in objects], etcd=True))


@receiver(writes.written, sender=CloudCredential)
def _on_credential_written(obj: CloudCredential, **_: Any) -> None:
    wake_all(NodeTemplate.objects.filter(credential=obj))
    _wake_pivoted_clusters(tenant=obj.tenant_id)


@receiver(writes.written, sender=NodeTemplate)
def _on_template_written(obj: NodeTemplate, before: NodeTemplate | None, **_: Any) -> None:
    wake_nodes_if_changed(obj, before)
    wake_all(NodePool.objects.filter(template=obj))
    _wake_pivoted_clusters(tenant=obj.tenant_id)


@receiver(writes.written, sender=NodePool)
def _on_pool_written(obj: NodePool, before: NodePool | None, **_: Any) -> None:
    wake_nodes_if_changed(obj, before)
    _update_superuser_only(obj)
    wake_all(Cluster.objects.filter(pk=obj.cluster_id))


@receiver(writes.written, sender=Node)
def _on_node_written(obj: Node, **_: Any) -> None:
    _update_superuser_only(obj)
    wake_pool_and_cluster([obj])
    if obj.etcd and obj.deleted_at:
        wake_all(copies.verified_snapshots([obj.cluster_id]))
    if obj.deleted_at and obj.template_snapshot and not obj.condition("Removed").status:
        transaction.on_commit(partial(_look_for_orphans_if_forced, obj))


@receiver(status.phases_changed, sender=Node)
def _on_node_phases(objects: list[Node], **_: Any) -> None:
    wake_pool_and_cluster(objects)
    unready = [node.pk for node in objects if node.phase in ("NotReady", "Unknown") and not node.imported]
    wake_all(Node.objects.filter(pk__in=unready))  # to check whether their machines have power
    if changed := [node.pk for node in objects if _needs_examining(node)]:
        HostHealth.examine_soon(Node.objects.filter(pk__in=changed))
    recount_ready_nodes({node.cluster_id for node in objects if not node.imported})
    if etcd_clusters := [node.cluster_id for node in objects if node.etcd]:
        wake_all(EtcdCluster.objects.filter(cluster__in=etcd_clusters))
        wake_all(
            copies.verified_snapshots(etcd_clusters)
        )  # to update the copies, and the script that lists the members


@receiver(writes.written, sender=AddOn)
@receiver(writes.written, sender=Snapshot)
def _on_addon_or_snapshot_written(obj: AddOn | Snapshot, **_: Any) -> None:
    _wake_pivoted_clusters(pk=obj.cluster_id)
    if isinstance(obj, AddOn):  # it may replace a default add-on, or need images from a mirror
        wake_all(Cluster.objects.filter(pk=obj.cluster_id))
    if isinstance(obj, Snapshot) and obj.deleted_at:  # an older snapshot takes its place on the hosts
        wake_all(copies.verified_snapshots([obj.cluster_id]))


@receiver(status.phases_changed, sender=Snapshot)
def _on_snapshot_phases(objects: list[Snapshot], **_: Any) -> None:
    clusters = {snapshot.cluster_id for snapshot in objects}
    wake_all(EtcdCluster.objects.filter(cluster__in=clusters))
    _wake_pivoted_clusters(pk__in=clusters)
    # A snapshot that has become ready may push an older one off the hosts.
    if with_ready := [snapshot.cluster_id for snapshot in objects if snapshot.phase == "Ready"]:
        wake_all(copies.verified_snapshots(with_ready).exclude(pk__in=[snapshot.pk for snapshot in objects]))


def _needs_examining(node: Node) -> bool:
    """Whether a node that has just changed its phase has become unready, or has recovered."""
    has_recovered = node.phase == "Ready" and not node.condition(HOST_HEALTHY).status
    return not node.imported and (node.phase == "NotReady" or has_recovered)


def _wake_pivoted_clusters(**filters: Any) -> None:
    """Wake the clusters that store a copy of their own management state, so that they update it."""
    wake_all(Cluster.objects.filter(management_strategy=PIVOTED, **filters))


def _update_superuser_only(obj: Node | NodePool) -> None:
    """Reserve a cluster with local hosts for superusers. Once built it stays so: they may have left anything in it."""
    if obj.cluster.deleted_at:
        return
    local = {"cluster": obj.cluster_id, "template__superuser_only": True, "deleted_at": None}
    has_local = any(model.objects.filter(**local).exists() for model in (NodePool, Node))
    cluster = Cluster.objects.get(pk=obj.cluster_id)
    if cluster.uses_engine and has_local != cluster.superuser_only and (has_local or not cluster.build_started):
        status.write(cluster, superuser_only=has_local)
        wake_all(cluster.accessgrants.all())
        policy.report_before_build(cluster)


def _look_for_orphans_if_forced(node: Node) -> None:
    if not Node.objects.filter(pk=node.pk).exists():
        template = NodeTemplate.objects.filter(pk=str(node.template_id))
        template.update(checked_digest="")
        wake_all(template)
