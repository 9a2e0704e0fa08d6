"""Registers the edge cluster's reconciler, and the signals that wake it."""

from typing import Any

from django.db.models.signals import post_save

from clusters.edge.models import Certificate, Community, EdgeCluster
from clusters.edge.pki import credentials
from clusters.models import Cluster
from console.core.models import User
from console.core.reconcile import loop
from console.core.resource import deletion, status, writes
from console.core.resource.durable import Durable
from console.core.resource.queue import wake_all

from . import reconciler

#: The Cluster columns that affect its EdgeCluster. `node_count` changes when an imported node is added or removed.
WATCHED_COLUMNS = frozenset({"phase", "node_count", "custody", "rke_config", "aks_config", "gke_config"})


_wake = Durable("wake-edge-cluster", lambda uid: wake_all(EdgeCluster.objects.filter(cluster_id=uid)))


def wake_edge_cluster(cluster_uid: object) -> None:
    """Wake the cluster's entry after the commit, since the caller holds rows that an edit locks in the other order."""
    if EdgeCluster.objects.filter(cluster_id=str(cluster_uid)).exists():
        _wake.after_commit(str(cluster_uid))


def _on_cluster(instance: Cluster, update_fields: frozenset[str] | None, **_: Any) -> None:
    if WATCHED_COLUMNS & (update_fields or set()):
        wake_edge_cluster(instance.pk)


def _on_edge_cluster(obj: EdgeCluster, before: EdgeCluster | None, **_: Any) -> None:
    if not before or (before.cidrs, before.endpoints) != (obj.cidrs, obj.endpoints):
        EdgeCluster.wake_linked(obj.tenant_id)
        _update_unknown_members(obj)


def _on_community(obj: Community, **_: Any) -> None:
    EdgeCluster.wake_linked(obj.tenant_id)


def _on_dropping(obj: EdgeCluster, actor: User | None, **_: Any) -> None:
    credentials.revoke_certificates(obj, Certificate.objects.filter(edge_cluster=obj), actor)
    _update_unknown_members(obj, is_deleted=True)


def _on_dropping_cluster(obj: Cluster, actor: User | None, **_: Any) -> None:
    """Drop the edge cluster too, since no finalizer runs when a cluster is forgotten or its deletion is forced."""
    for edge_cluster in EdgeCluster.objects.for_display().filter(cluster=obj):
        deletion.drop(edge_cluster, actor)


def _update_unknown_members(changed: EdgeCluster, *, is_deleted: bool = False) -> None:
    with status.editing(Community.objects.filter(tenant=changed.tenant_id)) as communities:
        known = communities[0].endpoint_names() if communities else set()
        if is_deleted:
            known -= {endpoint.name for endpoint in changed.tunnel_endpoints}
        for community in communities:
            community.set_unknown_members(known)


def connect() -> None:
    loop.register(EdgeCluster, reconciler.reconcile)
    deletion.register(EdgeCluster, [reconciler.TAKE_DOWN])
    post_save.connect(_on_cluster, sender=Cluster)
    writes.written.connect(_on_edge_cluster, sender=EdgeCluster)
    writes.written.connect(_on_community, sender=Community)
    deletion.dropping.connect(_on_dropping, sender=EdgeCluster)
    deletion.dropping.connect(_on_dropping_cluster, sender=Cluster)
