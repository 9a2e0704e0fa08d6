"""Mirrors the public endpoints of a cluster's Services and Ingresses into the database."""

import uuid
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, fields
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q, Value
from django.dispatch import Signal
from lightkube.core.generic_client import ALL_NS
from lightkube.resources.core_v1 import Service
from lightkube.resources.networking_v1 import Ingress

from clusters.models import Cluster, PublicEndpoint
from clusters.watch.mirrors import OptionalMirror, Source, Write
from console.core.live import publish
from console.core.resource import status

from . import rules
from .rules import Endpoint

#: An object's kind, namespace and name.
Owner = tuple[str, str, str]
OWNER_KINDS = {"NodePort": "Service", "LoadBalancer": "Service", "Ingress": "Ingress", "HostPort": "Pod"}

#: Sent with `cluster`, and with `namespaces` or None for all.
changed = Signal()


class EndpointCache:
    """The endpoints of each object that has any, and which objects have changed since the last flush."""

    def __init__(self) -> None:
        self.entries: dict[Owner, frozenset[Endpoint]] = {}
        self.dirty: set[Owner] = set()
        self.has_flushed = False

    def update(self, obj: Any, found: Iterable[Endpoint]) -> bool:
        """Record an object's endpoints. Returns whether they changed."""
        owner, now = (type(obj).__name__, obj.metadata.namespace, obj.metadata.name), frozenset(found)
        if now == self.entries.get(owner, frozenset()):
            return False
        if now:
            self.entries[owner] = now
        else:
            del self.entries[owner]
        self.dirty.add(owner)
        return True

    def take_dirty(self) -> set[Owner] | None:
        """Return and reset the changed objects. The first call returns None, which stands for all."""
        dirty = self.dirty if self.has_flushed else None
        self.dirty, self.has_flushed = set(), True
        return dirty


class ServiceMirror(OptionalMirror):
    sources = tuple(Source(kind, {"namespace": ALL_NS}) for kind in (Service, Ingress))

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        super().__init__(cluster_uid)
        self.endpoints = EndpointCache()

    @classmethod
    def wanted_by(cls) -> Q:
        return Q(Value(True))

    def observe(self, obj: Any, *, deleted: bool) -> bool:
        rule = rules.of_service if isinstance(obj, Service) else rules.of_ingress
        return self.endpoints.update(obj, () if deleted else rule(obj))

    def flush(self) -> Write:
        entries, dirty = dict(self.endpoints.entries), self.endpoints.take_dirty()

        def write() -> None:
            store(self.cluster_uid, ("Service", "Ingress"), entries, dirty)
            _set_stale(self.cluster_uid, is_stale=False)

        return write

    def lost(self) -> Write:
        return partial(_set_stale, self.cluster_uid, is_stale=True)


def store(
    cluster_uid: uuid.UUID,
    kinds: Collection[str],
    entries: Mapping[Owner, frozenset[Endpoint]],
    dirty: set[Owner] | None,
) -> None:
    """Write the endpoints of the `dirty` objects, or of all objects of these kinds, where they differ from the rows."""
    sources = [source for source, kind in OWNER_KINDS.items() if kind in kinds]
    rows = PublicEndpoint.objects.filter(cluster=cluster_uid, source__in=sources)
    with transaction.atomic():
        # The lock keeps out a deletion, and a ClusterWatcher that has just been replaced.
        cluster = Cluster.objects.locked().only("name").filter(pk=cluster_uid).first()
        if not cluster:
            return
        stored: dict[Owner, dict[int, Endpoint]] = defaultdict(dict)
        for row in rows if dirty is None else rows.filter(owner__in={name for _, _, name in dirty}):
            values: dict[str, Any] = {field.name: getattr(row, field.name) for field in fields(Endpoint)}
            values["own_addresses"] = tuple(row.own_addresses)
            stored[OWNER_KINDS[row.source], row.namespace, row.owner][row.pk] = Endpoint(**values)
        owners = stored.keys() | entries.keys() if dirty is None else dirty
        outdated = [owner for owner in owners if set(stored[owner].values()) != entries.get(owner, set())]
        if not outdated:
            return
        rows.filter(pk__in=[key for owner in outdated for key in stored[owner]]).delete()
        new = (
            PublicEndpoint(cluster=cluster, namespace=owner[1], owner=owner[2], **asdict(found))
            for owner in outdated
            for found in entries.get(owner, ())
        )
        PublicEndpoint.objects.bulk_create(new, batch_size=500)
        publish.refresh_page(cluster)
        changed.send(PublicEndpoint, cluster=cluster_uid, namespaces={namespace for _, namespace, _ in outdated})


def set_address(cluster_uid: uuid.UUID, address: str) -> None:
    with status.editing(Cluster.objects.filter(pk=cluster_uid).exclude(endpoint_address=address)) as clusters:
        for cluster in clusters:
            cluster.endpoint_address = address
            changed.send(PublicEndpoint, cluster=cluster_uid, namespaces=None)


def _set_stale(cluster_uid: uuid.UUID, *, is_stale: bool) -> None:
    with status.editing(Cluster.objects.filter(pk=cluster_uid, endpoints_are_stale=not is_stale)) as clusters:
        for cluster in clusters:
            cluster.endpoints_are_stale = is_stale
