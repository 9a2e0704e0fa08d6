"""Sets the conditions that say whether a cluster has a usable worker and working DNS."""

import uuid
from collections.abc import Mapping
from functools import partial
from typing import Any

from lightkube.resources import core_v1

from clusters.models import Cluster
from clusters.values.built import DNS_READY, WORKERS_READY
from clusters.watch.mirrors import Mirror, Write
from console.core.resource import status
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from nodes.engine.install.builtin_objects import DNS_LABELS, NAMESPACE
from nodes.values.observations import ROLE_PREFIX, is_ready

from .mirror import NodeMirror

NO_WORKER = "NoWorker"
UNREACHABLE = "ClusterUnreachable"
NO_DNS_POD = Condition(
    DNS_READY, False, "NoPod", f"Cluster DNS has no pod. Check the Deployment coredns in {NAMESPACE}, and its replicas."
)


class ServingMirror(Mirror):
    sources = NodeMirror.sources
    min_write_interval = 0.1

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        super().__init__(cluster_uid)
        #: Both map a name to its fault, which is empty for a healthy worker or pod.
        self.workers: dict[str, str] = {}
        self.dns_pods: dict[str, str] = {}
        self.flushed: tuple[Condition, Condition] | None = None

    def observe(self, obj: Any, *, deleted: bool) -> bool:
        labels, name = obj.metadata.labels or {}, obj.metadata.name
        if isinstance(obj, core_v1.Node):
            known = self.workers
            fault = _worker_fault(obj) if f"{ROLE_PREFIX}worker" in labels and not deleted else None
        elif obj.metadata.namespace == NAMESPACE:
            known = self.dns_pods
            fault = pod_fault(obj) if DNS_LABELS.items() <= labels.items() and not deleted else None
        else:
            return False
        before = known.pop(name, None)
        if fault is not None:
            known[name] = fault
        return fault != before

    def flush(self) -> Write:
        conditions = (_dns_condition(self.dns_pods), _workers_condition(self.workers))
        if conditions == self.flushed:
            return lambda: None
        self.flushed = conditions
        return partial(_write, self.cluster_uid, *conditions)

    def lost(self) -> Write:
        return partial(_write_lost, self.cluster_uid)


def _condition_of(obj: Any, type: str) -> Any:
    return next((entry for entry in (obj.status and obj.status.conditions) or () if entry.type == type), None)


def _worker_fault(node: Any) -> str:
    if not is_ready(node):
        return "not ready"
    return "cordoned" if node.spec and node.spec.unschedulable else ""


def pod_fault(pod: Any) -> str:
    if pod.metadata.deletionTimestamp:
        return "It is stopping."
    if is_ready(pod):
        return ""
    scheduled = _condition_of(pod, "PodScheduled")
    if scheduled and scheduled.status == "False":
        return f"It cannot be scheduled: {scheduled.message or scheduled.reason}"
    for container in (pod.status and pod.status.containerStatuses) or ():
        if container.state and (waiting := container.state.waiting):
            return f"{waiting.reason}: {waiting.message}" if waiting.message else f"{waiting.reason}."
    return "It fails its readiness check, or its node is down."


def _dns_condition(pods: Mapping[str, str]) -> Condition:
    if not pods:
        return NO_DNS_POD
    if "" in pods.values():
        return Condition(DNS_READY, True, "Ready", "Cluster DNS has a ready pod.")
    name = min(pods)
    return Condition(DNS_READY, False, "NoReadyPod", f"Cluster DNS has no ready pod. {name}: {pods[name][:400]}")


def _workers_condition(workers: Mapping[str, str]) -> Condition:
    if not workers:
        return Condition(WORKERS_READY, False, NO_WORKER, "It has no worker, so it runs no pods. Add a worker pool.")
    if "" in workers.values():
        return Condition(WORKERS_READY, True, "Ready", "A worker takes pods.")
    faults = ", ".join(f"{name} is {workers[name]}" for name in sorted(workers)[:5])
    return Condition(WORKERS_READY, False, "NoUsableWorker", f"No worker takes pods: {faults}.")


def _write(cluster_uid: uuid.UUID, dns: Condition, workers: Condition) -> None:
    rows = Cluster.objects.filter(pk=cluster_uid, deleted_at=None)
    with status.editing(rows) as clusters:
        for cluster in clusters:
            if cluster.uses_engine:
                if cluster.condition(DNS_READY).status and not dns.status:
                    wake_all(rows)  # a taint that was set by hand may be the cause
                status.assign(cluster, workers)
            if dns != NO_DNS_POD or (cluster.uses_engine and not cluster.inherited.keeps_dns):
                status.assign(cluster, dns)
            else:  # other clusters may have another DNS, and their workers have no common label
                cluster.conditions = [entry for entry in cluster.conditions if entry["type"] != DNS_READY]


def _write_lost(cluster_uid: uuid.UUID) -> None:
    rows = Cluster.objects.filter(pk=cluster_uid, conditions__contains=[{"type": DNS_READY}])
    outdated = rows.exclude(conditions__contains=[{"type": DNS_READY, "reason": UNREACHABLE}])
    if not outdated.exists():
        return
    with status.editing(outdated) as clusters:
        for cluster in clusters:
            for type in (DNS_READY, WORKERS_READY) if cluster.uses_engine else (DNS_READY,):
                unknown = Condition(type, None, UNREACHABLE, "Unknown while the cluster cannot be reached.")
                status.assign(cluster, unknown)
