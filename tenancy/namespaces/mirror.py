"""Watches what Moorage keeps in namespaces: brings in what is used, and wakes those that have drifted."""

import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from django.db.models import Exists, OuterRef, Q
from lightkube import operators
from lightkube.core.generic_client import ALL_NS
from lightkube.resources import core_v1

from clusters.kube import quantities
from clusters.models import Cluster
from clusters.watch.mirrors import OptionalMirror, Source, Write
from console.core.resource import status, writes
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from tenancy.models import Namespace
from tenancy.quota import ledger
from tenancy.values import amounts

from . import calls, guard
from .manifests import CLAIM, fingerprint

CLAIMED = {"labels": {CLAIM: operators.exists()}}
OUT_OF_SIGHT = "ConnectClusterError"
# The tenant's lock is held for no more rows than this at a time.
BATCH = 25
UNFINISHED = {"status.phase": operators.not_in(["Succeeded", "Failed"])}


@dataclass
class Seen:
    fingerprints: dict[str, str] = field(default_factory=dict)
    used: dict[str, str] = field(default_factory=dict)
    #: The sum over its pods, since a quota counts only what it limits.
    requested: dict[str, int] = field(default_factory=dict)


class NamespaceMirror(OptionalMirror):
    sources = (
        Source(core_v1.Namespace, CLAIMED),
        *(Source(kind, {"namespace": ALL_NS, **CLAIMED}) for kind in calls.KEPT),
        Source(core_v1.ServiceAccount, {"namespace": ALL_NS, "fields": {"metadata.name": "default"}}),
        *(Source(kind, {"fields": {"metadata.name": guard.NAME}}) for kind in guard.KINDS),
        Source(core_v1.Pod, {"namespace": ALL_NS, "fields": UNFINISHED}),
    )

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        super().__init__(cluster_uid)
        #: By namespace. The guard, which is in none, is under the empty name.
        self.seen: dict[str, Seen] = defaultdict(Seen)
        #: What each pod requests, by its key, and the sums by namespace.
        self.pods: dict[str, dict[str, int]] = {}
        self.requested: dict[str, Counter[str]] = defaultdict(Counter)
        self.dirty: set[str] = set()
        self.has_flushed = False

    @classmethod
    def wanted_by(cls) -> Q:
        return Q(Exists(Namespace.objects.filter(cluster=OuterRef("pk"))))

    def observe(self, obj: Any, *, deleted: bool) -> bool:
        if isinstance(obj, core_v1.Pod):
            return self._observe_pod(obj, deleted)
        name = obj.metadata.name if type(obj).__name__ == "Namespace" else obj.metadata.namespace or ""
        before, (key, digest) = self.seen[name], fingerprint(obj)
        others = {other: value for other, value in before.fingerprints.items() if other != key}
        now = Seen(others if deleted else {**others, key: digest}, before.used)
        if isinstance(obj, core_v1.ResourceQuota) and not deleted:
            now.used = (obj.status and obj.status.used) or {}
        self.seen[name] = now
        if not now.fingerprints:
            del self.seen[name]
        if now != before:
            self.dirty.add(name)
        return now != before

    def flush(self) -> Write:
        changed, self.dirty = self.dirty, set()
        is_first, self.has_flushed = not self.has_flushed, True
        seen = {
            name: replace(found, requested=dict(self.requested.get(name, {})))
            for name, found in self.seen.items()
            if is_first or name in changed
        }
        return partial(_write, self.cluster_uid, seen, None if is_first else changed)

    def lost(self) -> Write:
        return partial(_write_lost, self.cluster_uid)

    def _observe_pod(self, pod: Any, deleted: bool) -> bool:
        name, now = pod.metadata.namespace, {} if deleted else _requests(pod)
        before = self.pods.pop(pod.metadata.uid, {})
        if now:
            self.pods[pod.metadata.uid] = now
        if now == before:
            return False
        self.requested[name].update(now)
        self.requested[name].subtract(before)
        if not self.requested[name]["pods"]:
            del self.requested[name]
        if "Namespace/" + name not in self.seen.get(name, Seen()).fingerprints:
            return False  # it is no project's
        self.dirty.add(name)
        return True


def _requests(pod: Any) -> dict[str, int]:
    demand = quantities.demand(pod.spec, "requests")
    sizes = {name: int(demand.get(name, 0) * amounts.ONE) for name in ("cpu", "memory")}
    return {**sizes, "pods": amounts.ONE}


def _write(cluster_uid: uuid.UUID, seen: dict[str, Seen], changed: set[str] | None) -> None:
    cluster = Cluster.objects.for_display().filter(pk=cluster_uid).first()
    if cluster is None:
        return
    rows = cluster.namespaces.all()
    astray, outdated = [], {}
    affected = rows if changed is None else rows.filter(namespace__in=changed)
    for record in affected.only("cluster", "namespace", "hard", "used", "is_claimed", "fingerprints", "conditions"):
        found = seen.get(record.namespace, Seen())
        has_drifted = not record.fingerprints.items() <= found.fingerprints.items()
        if has_drifted or (changed is None and record.condition("Ready").status is False):
            astray.append(record.pk)
        if record.is_claimed and _used(record, found) != record.used:
            outdated[record.pk] = found
    # Any one namespace's run puts the guard back.
    if changed is None or "" in changed:
        astray += rows.filter(deleted_at=None, detached=False).exclude(real_uid="").values_list("pk", flat=True)[:1]
    wake_all(rows.filter(pk__in=astray, detached=False))
    uids = list(outdated)
    for start in range(0, len(uids), BATCH):
        with writes.exclusively(cluster):
            with status.editing(rows.filter(pk__in=uids[start : start + BATCH])) as records:
                for record in records:
                    record.used = _used(record, outdated[record.pk])
            ledger.recount_consumed({record.project_id for record in records})


def _used(record: Namespace, found: Seen) -> dict[str, str]:
    counted = {amounts.key(name): int(each * amounts.ONE) for name, each in quantities.parse(found.used).items()}
    limited = {amounts.key(name): name for name in record.hard}
    used = {name: amounts.write(name, counted[key]) for key, name in limited.items() if key in counted}
    return used | {key: amounts.write(key, each) for key, each in found.requested.items() if key not in limited}


def _write_lost(cluster_uid: uuid.UUID) -> None:
    if not Namespace.objects.filter(cluster=cluster_uid, phase="Available").exists():
        return  # without taking the tenant's lock, which other clusters' work needs
    for cluster in Cluster.objects.for_display().filter(pk=cluster_uid):
        message = f"Moorage cannot watch the namespaces of {cluster}. What runs in them is not affected."
        with writes.exclusively(cluster), status.editing(cluster.namespaces.filter(phase="Available")) as records:
            for record in records:
                status.assign(record, Condition("Ready", False, OUT_OF_SIGHT, message))
