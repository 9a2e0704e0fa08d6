"""Marks a cluster's out-of-date mirrors. Each has a condition, named after its class, until it recovers."""

import uuid
from collections.abc import Iterable

from django.db.models import Q

from clusters.models import Cluster
from clusters.models.clusters import STALE
from console.core.resource import status
from console.core.values.conditions import Condition

from . import mirrors


def mark(cluster_uid: uuid.UUID, mirror: type[mirrors.Mirror], cause: str, reason: str = STALE) -> None:
    message = f"Moorage's view of the cluster's {mirror.subject()} may be out of date. {cause}"
    with status.editing(Cluster.objects.filter(pk=cluster_uid, deleted_at=None)) as clusters:
        for cluster in clusters:
            status.assign(cluster, Condition(mirror.__name__, False, reason, message))


def clear(cluster_uid: uuid.UUID, mirror: type[mirrors.Mirror]) -> None:
    _remove(Q(pk=cluster_uid), mirror)


def clear_unwanted() -> None:
    """Removes the conditions of optional mirrors that no longer run, and so could never recover."""
    for mirror in mirrors.optional:
        _remove(~mirror.wanted_by(), mirror)


def describe_skipped(names: Iterable[str]) -> str:
    first, *others = sorted(names)
    more = f" and {len(others)} more" if others else ""
    return f"It could not read {first}{more}. That is a fault in Moorage, and the watcher's log has details."


def _remove(selection: Q, mirror: type[mirrors.Mirror]) -> None:
    marked = Cluster.objects.filter(selection, conditions__contains=[{"type": mirror.__name__}])
    if marked.exists():
        with status.editing(marked) as clusters:
            for cluster in clusters:
                cluster.conditions = [entry for entry in cluster.conditions if entry["type"] != mirror.__name__]
