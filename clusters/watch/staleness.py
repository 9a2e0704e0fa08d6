"""Notes on a cluster which of its mirrors are out of date: one condition each, for as long as that lasts."""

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
    """A mirror that is no longer followed cannot recover."""
    for mirror in mirrors.optional:
        _remove(~mirror.wanted_by(), mirror)


def unread_cause(names: Iterable[str]) -> str:
    first, *others = sorted(names)
    more = f" and {len(others)} more" if others else ""
    return f"It could not read {first}{more}. That is a fault in Moorage, and the watcher's log has details."


def _remove(which: Q, mirror: type[mirrors.Mirror]) -> None:
    marked = Cluster.objects.filter(which, conditions__contains=[{"type": mirror.__name__}])
    if marked.exists():
        with status.editing(marked) as clusters:
            for cluster in clusters:
                cluster.conditions = [each for each in cluster.conditions if each["type"] != mirror.__name__]
