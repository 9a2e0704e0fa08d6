"""Connects the inventory to the core: its driver, its reconcilers, and which changes wake which objects."""

from typing import Any

from django.dispatch import receiver

from clusters.models import Cluster
from console.core.models import TenantResource
from console.core.reconcile import loop
from console.core.resource import deletion, status, writes
from console.core.resource.queue import wake_all
from nodes.drivers import registry
from nodes.models import CloudCredential, Node, NodePool, NodeTemplate

from . import reconciler
from .allocation import claims
from .allocation.driver import InventoryDriver
from .models import Host, HostCluster, Location


def connect() -> None:
    registry.register(InventoryDriver())
    loop.register(Host, reconciler.reconcile_host)
    loop.register(HostCluster, reconciler.reconcile_host_cluster)
    loop.register(Location, reconciler.reconcile_location)
    for model in (Host, HostCluster, Location, NodeTemplate, NodePool, Cluster):
        writes.written.connect(_wake_waiting_nodes, sender=model)
    for owner in (Cluster, NodePool, Node):
        deletion.dropping.connect(_abandon_hosts, sender=owner)


@receiver(status.phases_changed, sender=Host)
def _on_host_phases(objects: list[Host], **_: Any) -> None:
    _recount(objects)
    wake_all(claims.waiting_nodes({host.tenant_id for host in objects}))


@receiver(writes.written, sender=Host)
def _on_host_written(obj: Host, before: Host | None, **_: Any) -> None:
    _recount([obj, before or obj])


@receiver(writes.written, sender=CloudCredential)
def _on_credential_written(obj: CloudCredential, **_: Any) -> None:
    wake_all(Host.objects.filter(credential=obj))


@receiver(writes.written, sender=Location)
@receiver(writes.written, sender=HostCluster)
def _recheck_templates(obj: Location | HostCluster, **_: Any) -> None:
    if obj.templates.update(checked_digest=""):
        wake_all(obj.templates)


def _wake_waiting_nodes(obj: TenantResource, before: TenantResource | None, **_: Any) -> None:
    """An edit may make a free host match a waiting node."""
    if before:
        wake_all(claims.waiting_nodes({obj.tenant_id}))


def _abandon_hosts(obj: Cluster | NodePool | Node, **_: Any) -> None:
    """A dropped node still has a host only if its deletion was forced, or its cluster moved to another console."""
    cluster = obj if isinstance(obj, Cluster) else obj.cluster
    if not cluster.custody:
        path = {Cluster: "node__cluster", NodePool: "node__pool", Node: "node"}[type(obj)]
        claims.abandon(Host.objects.filter(**{path: obj}))


def _recount(hosts: list[Host]) -> None:
    wake_all(Location.objects.filter(pk__in={host.location_id for host in hosts}))
    if clusters := {host.host_cluster_id for host in hosts if host.host_cluster_id}:
        wake_all(HostCluster.objects.filter(pk__in=clusters))
