"""Keeps the stored endpoints equal to the cluster's."""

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
from .rules import Found

#: An object's kind, namespace and name.
Owner = tuple[str, str, str]
OWNER_KINDS = {"NodePort": "Service", "LoadBalancer": "Service", "Ingress": "Ingress", "HostPort": "Pod"}

#: Sent with `cluster`, and with `namespaces` or None for all.
changed = Signal()


class Book:
    """The endpoints of the objects that have any."""

    def __init__(self) -> None:
        self.entries: dict[Owner, frozenset[Found]] = {}
        self.dirty: set[Owner] = set()
        self.has_flushed = False

    def note(self, obj: Any, found: Iterable[Found]) -> bool:
        owner, now = (type(obj).__name__, obj.metadata.namespace, obj.metadata.name), frozenset(found)
        if now == self.entries.get(owner, frozenset()):
            return False
        self.entries[owner] = now
        if not now:
            del self.entries[owner]
        self.dirty.add(owner)
        return True

    def take_dirty(self) -> set[Owner] | None:
        """None stands for all."""
        dirty, is_first, self.dirty, self.has_flushed = self.dirty, not self.has_flushed, set(), True
        return None if is_first else dirty


class ServiceMirror(OptionalMirror):
    sources = tuple(Source(kind, {"namespace": ALL_NS}) for kind in (Service, Ingress))

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        super().__init__(cluster_uid)
        self.book = Book()

    @classmethod
    def wanted_by(cls) -> Q:
        return Q(Value(True))

    def observe(self, obj: Any, *, deleted: bool) -> bool:
        rule = rules.of_service if isinstance(obj, Service) else rules.of_ingress
        return self.book.note(obj, () if deleted else rule(obj))

    def flush(self) -> Write:
        entries, dirty = dict(self.book.entries), self.book.take_dirty()

        def write() -> None:
            store(self.cluster_uid, ("Service", "Ingress"), entries, dirty)
            _mark(self.cluster_uid, is_stale=False)

        return write

    def lost(self) -> Write:
        return partial(_mark, self.cluster_uid, is_stale=True)


def store(
    cluster_uid: uuid.UUID, kinds: Collection[str], entries: Mapping[Owner, frozenset[Found]], dirty: set[Owner] | None
) -> None:
    """Writes only what differs."""
    sources = [source for source, kind in OWNER_KINDS.items() if kind in kinds]
    rows = PublicEndpoint.objects.filter(cluster=cluster_uid, source__in=sources)
    with transaction.atomic():
        # The lock keeps out a deletion, and a follower that has just been replaced.
        if not (cluster := Cluster.objects.locked().only("name").filter(pk=cluster_uid).first()):
            return
        stored: dict[Owner, dict[int, Found]] = defaultdict(dict)
        for row in rows if dirty is None else rows.filter(owner__in={name for _, _, name in dirty}):
            values: dict[str, Any] = {each.name: getattr(row, each.name) for each in fields(Found)}
            values["own_addresses"] = tuple(row.own_addresses)
            stored[OWNER_KINDS[row.source], row.namespace, row.owner][row.pk] = Found(**values)
        owners = stored.keys() | entries.keys() if dirty is None else dirty
        if not (outdated := [each for each in owners if set(stored[each].values()) != entries.get(each, set())]):
            return
        rows.filter(pk__in=[key for owner in outdated for key in stored[owner]]).delete()
        new = (
            PublicEndpoint(cluster=cluster, namespace=owner[1], owner=owner[2], **asdict(found))
            for owner in outdated
            for found in entries.get(owner, ())
        )
        PublicEndpoint.objects.bulk_create(new, batch_size=500)
        publish.touched(cluster)
        changed.send(PublicEndpoint, cluster=cluster_uid, namespaces={namespace for _, namespace, _ in outdated})


def set_address(cluster_uid: uuid.UUID, address: str) -> None:
    with status.editing(Cluster.objects.filter(pk=cluster_uid).exclude(endpoint_address=address)) as clusters:
        for cluster in clusters:
            cluster.endpoint_address = address
            changed.send(PublicEndpoint, cluster=cluster_uid, namespaces=None)


def _mark(cluster_uid: uuid.UUID, *, is_stale: bool) -> None:
    with status.editing(Cluster.objects.filter(pk=cluster_uid, endpoints_are_stale=not is_stale)) as clusters:
        for cluster in clusters:
            cluster.endpoints_are_stale = is_stale
