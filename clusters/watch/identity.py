"""Identifies a cluster by the uid of its kube-system namespace, and marks a tenant's second record as a duplicate."""

import uuid
from itertools import groupby
from operator import attrgetter

from django.db.models import Count, Q
from django.utils import timezone
from lightkube import ApiError
from lightkube.resources.core_v1 import Namespace

from clusters.kube.client import Api, status_code
from clusters.models import Cluster
from clusters.models.clusters import DUPLICATE
from console.core.models import Reconciled
from console.core.outcomes import Wait
from console.core.reconcile.run import Run
from console.core.resource import status
from console.core.values.conditions import Condition

from . import mirrors


async def read(api: Api) -> str:
    """Returns the uid, or nothing if the credential may not read it or the API server has only just started."""
    try:
        namespace = await api.find(Namespace, "kube-system")
    except ApiError as error:
        if status_code(error) != 403:
            raise
        return ""
    return str(namespace.metadata.uid or "")[:64] if namespace and namespace.metadata else ""


def record(cluster_uid: uuid.UUID, identity: str) -> bool:
    """Stores a cluster's identity, and returns False if that makes this record a duplicate."""
    row = Cluster.objects.filter(pk=cluster_uid)
    if identity and row.exclude(identity=identity).exists():
        with status.editing(row) as clusters:
            for cluster in clusters:
                # A record that was watched before identities were stored counts as identified since its creation.
                is_old = cluster.running_version and not cluster.identity
                cluster.identity = identity
                cluster.identified_at = cluster.created_at if is_old else timezone.now()
        _mark_duplicates(Q(identity=identity))
    return not row.exclude(duplicate_of="").exists()


def mark_all_duplicates() -> None:
    """Finds the duplicates again, since a record may have been deleted, released or pointed elsewhere."""
    known = Cluster.objects.exclude(identity="").order_by()
    shared = known.values("tenant", "identity").annotate(records=Count("*")).filter(records__gt=1)
    _mark_duplicates(Q(identity__in=shared.values("identity")) | ~Q(duplicate_of=""))


def duplicate_message(original: str) -> str:
    return f"The tenant already has this cluster, as '{original}'."


def guard(obj: Reconciled, run: Run) -> None:
    """Stops a duplicate's reconcilers from changing the cluster. Access that it granted can still be revoked."""
    cluster = None
    if getattr(obj, "imported", False):  # a node
        cluster = getattr(obj, "cluster", None)
    elif isinstance(obj, Cluster) and obj.provider_name != Cluster.IMPORTED and not obj.deleted_at:
        cluster = obj  # attached through a cloud, where its reconciler would change settings
    if cluster and cluster.duplicate_of:
        raise Wait(DUPLICATE, duplicate_message(cluster.duplicate_of), seconds=600)


def _mark_duplicates(selection: Q) -> None:
    rows = Cluster.objects.filter(selection).defer(*Cluster.slow_columns()).order_by("tenant_id", "identity")
    for _, group in groupby(rows, attrgetter("tenant_id", "identity")):
        records = list(group)
        managed = [cluster for cluster in records if not (cluster.deleted_at or cluster.custody)]
        first = min(managed, key=_rank, default=None)
        # A Cluster API cluster that manages itself is also imported, as its own management cluster.
        managers = {cluster.management_cluster_id for cluster in managed}
        for cluster in records:
            is_duplicate = first and cluster != first and not cluster.is_owned and cluster.pk not in managers
            original = first.name if first and is_duplicate else ""
            if original != cluster.duplicate_of and not cluster.deleted_at:
                _set_duplicate_of(cluster.pk, original)


def _rank(cluster: Cluster) -> tuple[object, ...]:
    """The original is the record that owns the cluster, or else the one that was identified first."""
    return not cluster.is_owned, cluster.identified_at, cluster.pk


def _set_duplicate_of(cluster_uid: uuid.UUID, original: str) -> None:
    if original:
        ready = Condition("Ready", False, DUPLICATE, f"{duplicate_message(original)} Detach this record.")
    else:
        ready = Condition("Ready", None, "InProgress", "Connecting.")
    with status.editing(Cluster.objects.filter(pk=cluster_uid)) as clusters:
        for cluster in clusters:
            status.assign(cluster, ready, duplicate_of=original)
    if original:
        for mirror in mirrors.registered:
            mirror(cluster_uid).lost()()
