"""Knows a cluster by the uid of its kube-system namespace, so that a tenant has one record of it."""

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
    """Empty where the credential may not read it, or the API server has only just started."""
    try:
        namespace = await api.find(Namespace, "kube-system")
    except ApiError as error:
        if status_code(error) != 403:
            raise
        return ""
    return str(namespace.metadata.uid or "")[:64] if namespace and namespace.metadata else ""


def record(cluster_uid: uuid.UUID, identity: str) -> bool:
    """Says whether this record is the one to follow."""
    row = Cluster.objects.filter(pk=cluster_uid)
    if identity and row.exclude(identity=identity).exists():
        with status.editing(row) as clusters:
            for cluster in clusters:
                # One that was followed before identities were kept has had its cluster from the start.
                is_old = cluster.running_version and not cluster.identity
                cluster.identity, cluster.identified_at = identity, cluster.created_at if is_old else timezone.now()
        _settle(Q(identity=identity))
    return not row.exclude(duplicate_of="").exists()


def settle_all() -> None:
    """A record may have been deleted, released or pointed elsewhere."""
    known = Cluster.objects.exclude(identity="").order_by()
    shared = known.values("tenant", "identity").annotate(records=Count("*")).filter(records__gt=1)
    _settle(Q(identity__in=shared.values("identity")) | ~Q(duplicate_of=""))


def refusal(original: str) -> str:
    return f"The tenant already has this cluster, as '{original}'."


def guard(obj: Reconciled, run: Run) -> None:
    """A duplicate changes nothing in the cluster by itself. Access that it gave can still be taken away."""
    cluster = None
    if getattr(obj, "imported", False):  # a node
        cluster = getattr(obj, "cluster", None)
    elif isinstance(obj, Cluster) and obj.provider_name != Cluster.IMPORTED and not obj.deleted_at:
        cluster = obj  # attached in a cloud, whose settings it would change
    if cluster and cluster.duplicate_of:
        raise Wait(DUPLICATE, refusal(cluster.duplicate_of), seconds=600)


def _settle(which: Q) -> None:
    rows = Cluster.objects.filter(which).defer(*Cluster.slow_columns()).order_by("tenant_id", "identity")
    for _, group in groupby(rows, attrgetter("tenant_id", "identity")):
        records = list(group)
        managed = [each for each in records if not (each.deleted_at or each.custody)]
        first = min(managed, key=_rank, default=None)
        # A Cluster API cluster that manages itself is also imported, as its own management cluster.
        managers = {each.management_cluster_id for each in managed}
        for each in records:
            is_extra = first and each != first and not each.is_owned and each.pk not in managers
            original = first.name if first and is_extra else ""
            if original != each.duplicate_of and not each.deleted_at:
                _show(each.pk, original)


def _rank(cluster: Cluster) -> tuple[object, ...]:
    return not cluster.is_owned, cluster.identified_at, cluster.pk


def _show(cluster_uid: uuid.UUID, original: str) -> None:
    if original:
        ready = Condition("Ready", False, DUPLICATE, f"{refusal(original)} Detach this record.")
    else:
        ready = Condition("Ready", None, "InProgress", "Connecting.")
    with status.editing(Cluster.objects.filter(pk=cluster_uid)) as clusters:
        for cluster in clusters:
            status.assign(cluster, ready, duplicate_of=original)
    if original:
        for mirror in mirrors.registered:
            mirror(cluster_uid).lost()()
