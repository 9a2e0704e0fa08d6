"""Watches the objects that Moorage manages in namespaces, to record usage and to wake records that have drifted."""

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

from . import admission_policy, calls
from .manifests import CLAIM, fingerprint

CLAIMED = {"labels": {CLAIM: operators.exists()}}
# The most rows that are written under one hold of the tenant's lock.
BATCH_SIZE = 25
UNFINISHED_PODS = {"status.phase": operators.not_in(["Succeeded", "Failed"])}


@dataclass
class Observed:
    fingerprints: dict[str, str] = field(default_factory=dict)
    used: dict[str, str] = field(default_factory=dict)
    #: The sum of its pods' requests, which is needed because a quota counts only the resources that it limits.
    requested: dict[str, int] = field(default_factory=dict)


class NamespaceMirror(OptionalMirror):
    sources = (
        Source(core_v1.Namespace, CLAIMED),
        *(Source(kind, {"namespace": ALL_NS, **CLAIMED}) for kind in calls.MANAGED_KINDS),
        Source(core_v1.ServiceAccount, {"namespace": ALL_NS, "fields": {"metadata.name": "default"}}),
        *(Source(kind, {"fields": {"metadata.name": admission_policy.NAME}}) for kind in admission_policy.KINDS),
        Source(core_v1.Pod, {"namespace": ALL_NS, "fields": UNFINISHED_PODS}),
    )

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        super().__init__(cluster_uid)
        #: By namespace name. The cluster-scoped admission policy is under "".
        self.observed: dict[str, Observed] = defaultdict(Observed)
        #: Each pod's requests by its UID, and their sums by namespace.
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
        before = self.observed[name]
        key, digest = fingerprint(obj)
        others = {other: value for other, value in before.fingerprints.items() if other != key}
        after = Observed(others if deleted else {**others, key: digest}, before.used)
        if isinstance(obj, core_v1.ResourceQuota) and not deleted:
            after.used = (obj.status and obj.status.used) or {}
        self.observed[name] = after
        if not after.fingerprints:
            del self.observed[name]
        if after != before:
            self.dirty.add(name)
        return after != before

    def flush(self) -> Write:
        changed, self.dirty = self.dirty, set()
        is_first, self.has_flushed = not self.has_flushed, True
        observed = {
            name: replace(state, requested=dict(self.requested.get(name, {})))
            for name, state in self.observed.items()
            if is_first or name in changed
        }
        return partial(_store_observations, self.cluster_uid, observed, None if is_first else changed)

    def lost(self) -> Write:
        return partial(_mark_unwatched, self.cluster_uid)

    def _observe_pod(self, pod: Any, deleted: bool) -> bool:
        name = pod.metadata.namespace
        after = {} if deleted else _requests(pod)
        before = self.pods.pop(pod.metadata.uid, {})
        if after:
            self.pods[pod.metadata.uid] = after
        if after == before:
            return False
        self.requested[name].update(after)
        self.requested[name].subtract(before)
        if not self.requested[name]["pods"]:
            del self.requested[name]
        if "Namespace/" + name not in self.observed.get(name, Observed()).fingerprints:
            return False  # not a project's namespace
        self.dirty.add(name)
        return True


def _requests(pod: Any) -> dict[str, int]:
    demand = quantities.pod_resources(pod.spec, "requests")
    sizes = {name: int(demand.get(name, 0) * amounts.ONE) for name in ("cpu", "memory")}
    return {**sizes, "pods": amounts.ONE}


def _store_observations(cluster_uid: uuid.UUID, observed: dict[str, Observed], changed: set[str] | None) -> None:
    cluster = Cluster.objects.for_display().filter(pk=cluster_uid).first()
    if cluster is None:
        return
    rows = cluster.namespaces.all()
    to_wake, outdated = [], {}
    affected = rows if changed is None else rows.filter(namespace__in=changed)
    for record in affected.only("cluster", "namespace", "hard", "used", "is_claimed", "fingerprints", "conditions"):
        state = observed.get(record.namespace, Observed())
        has_drifted = not record.fingerprints.items() <= state.fingerprints.items()
        if has_drifted or (changed is None and record.condition("Ready").status is False):
            to_wake.append(record.pk)
        if record.is_claimed and _used(record, state) != record.used:
            outdated[record.pk] = state
    # Reconciling any one namespace restores the admission policy.
    if changed is None or "" in changed:
        to_wake += rows.filter(deleted_at=None, detached=False).exclude(real_uid="").values_list("pk", flat=True)[:1]
    wake_all(rows.filter(pk__in=to_wake, detached=False))
    uids = list(outdated)
    for start in range(0, len(uids), BATCH_SIZE):
        with writes.tenant_lock(cluster):
            with status.editing(rows.filter(pk__in=uids[start : start + BATCH_SIZE])) as records:
                for record in records:
                    record.used = _used(record, outdated[record.pk])
            ledger.recount_consumed({record.project_id for record in records})


def _used(record: Namespace, state: Observed) -> dict[str, str]:
    counted = {amounts.key(name): int(amount * amounts.ONE) for name, amount in quantities.parse(state.used).items()}
    limited = {amounts.key(name): name for name in record.hard}
    used = {name: amounts.format_exact(name, counted[key]) for key, name in limited.items() if key in counted}
    unlimited = [key for key in state.requested if key not in limited]
    return used | {key: amounts.format_exact(key, state.requested[key]) for key in unlimited}


def _mark_unwatched(cluster_uid: uuid.UUID) -> None:
    if not Namespace.objects.filter(cluster=cluster_uid, phase="Available").exists():
        return  # avoids taking the tenant's lock, which work on other clusters needs
    for cluster in Cluster.objects.for_display().filter(pk=cluster_uid):
        message = f"Moorage cannot watch the namespaces of {cluster}. What runs in them is not affected."
        with writes.tenant_lock(cluster), status.editing(cluster.namespaces.filter(phase="Available")) as records:
            for record in records:
                status.assign(record, Condition("Ready", False, "ConnectClusterError", message))
