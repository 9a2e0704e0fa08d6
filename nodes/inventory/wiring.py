"""Which reconciler each model has, and whose change wakes whom."""

from typing import Any

from clusters.models import Cluster
from console.core.models import TenantResource
from console.core.reconcile import loop
from console.core.resource import deletion, status, writes
from console.core.resource.queue import wake_all
from nodes.drivers import registry
from nodes.models import CloudCredential, Node, NodePool, NodeTemplate

from . import lending, reconciler
from .driver import InventoryDriver
from .models import Host, HostCluster, Location


def _wake_places(hosts: list[Host]) -> None:
    wake_all(Location.objects.filter(pk__in={host.location_id for host in hosts}))
    if clusters := {host.host_cluster_id for host in hosts if host.host_cluster_id}:
        wake_all(HostCluster.objects.filter(pk__in=clusters))


def _on_phases(objects: list[Host], **_: Any) -> None:
    _wake_places(objects)
    wake_all(lending.waiting_nodes({host.tenant_id for host in objects}))


def _on_host(obj: Host, before: Host | None, **_: Any) -> None:
    _wake_places([obj, before or obj])


def _on_terms(obj: TenantResource, before: TenantResource | None, **_: Any) -> None:
    """An edit may make a free host match a node that waits."""
    if before:
        wake_all(lending.waiting_nodes({obj.tenant_id}))


def _on_place(obj: Location | HostCluster, **_: Any) -> None:
    if obj.templates.update(checked_digest=""):
        wake_all(obj.templates)


def _on_credential(obj: CloudCredential, **_: Any) -> None:
    wake_all(Host.objects.filter(credential=obj))


def _on_drop(obj: Cluster | NodePool | Node, **_: Any) -> None:
    """A node still has its host here only if its deletion was forced, or its cluster lives on elsewhere."""
    if not (obj if isinstance(obj, Cluster) else obj.cluster).custody:
        path = {Cluster: "node__cluster", NodePool: "node__pool", Node: "node"}[type(obj)]
        lending.abandon(Host.objects.filter(**{path: obj}))


def connect() -> None:
    registry.register(InventoryDriver())
    loop.register(Host, reconciler.reconcile_host)
    loop.register(HostCluster, reconciler.reconcile_host_cluster)
    loop.register(Location, reconciler.reconcile_location)
    status.phases_changed.connect(_on_phases, sender=Host)
    writes.written.connect(_on_host, sender=Host)
    writes.written.connect(_on_credential, sender=CloudCredential)
    for place in (Location, HostCluster):
        writes.written.connect(_on_place, sender=place)
    for terms in (Host, HostCluster, Location, NodeTemplate, NodePool, Cluster):
        writes.written.connect(_on_terms, sender=terms)
    for holder in (Cluster, NodePool, Node):
        deletion.dropping.connect(_on_drop, sender=holder)
