"""Summarizes a cluster's pods for the autoscaler."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import msgspec
from lightkube import operators
from lightkube.core.generic_client import ALL_NS
from lightkube.resources import core_v1

from clusters.kube import quantities
from clusters.kube.client import Api
from clusters.kube.quantities import Amounts
from nodes.engine.install.builtin_objects import DNS_LABELS, NAMESPACE
from nodes.values.observations import ObservedPod

from .binpacking import PendingPod

PAGE_SIZE = 500
MAX_PENDING = 2000


@dataclass
class PodSummary:
    #: The pods for which the scheduler found no node.
    pending: list[PendingPod] = field(default_factory=list)
    #: The nodes that run more than DaemonSets, static pods and the cluster's DNS.
    busy_nodes: set[str] = field(default_factory=set)
    dns_nodes: set[str] = field(default_factory=set)
    #: The requests of each node's DaemonSet pods and static pods.
    overhead: dict[str, Amounts] = field(default_factory=lambda: defaultdict(dict))

    def add(self, pod: Any) -> None:
        meta, observed = pod.metadata, ObservedPod.of(pod)
        if any(owner.kind in ("DaemonSet", "Node") for owner in meta.ownerReferences or []):
            amounts = [self.overhead[observed.node], observed.requests, quantities.parse({"pods": 1})]
            self.overhead[observed.node] = quantities.total(amounts)
        elif meta.namespace == NAMESPACE and DNS_LABELS.items() <= (meta.labels or {}).items():
            if observed.node:
                self.dns_nodes.add(observed.node)
        elif observed.node:
            self.busy_nodes.add(observed.node)
        elif _is_unschedulable(pod) and len(self.pending) < MAX_PENDING:
            spec = msgspec.to_builtins(pod.spec)
            self.pending.append(PendingPod(meta.namespace, meta.labels or {}, observed.requests, spec))

    def occupied(self, removable: set[str]) -> set[str]:
        """Return the nodes that are not empty. DNS spreads to any worker, so it holds only the last that runs it."""
        if not self.busy_nodes or self.dns_nodes - (removable - self.busy_nodes):
            return self.busy_nodes
        return self.busy_nodes | set(sorted(self.dns_nodes)[:1])


async def summarize_pods(api: Api) -> PodSummary:
    """Read one list, so that no pod is seen both pending and scheduled."""
    summary = PodSummary()
    unfinished: dict[str, Any] = {"status.phase": operators.not_in(["Succeeded", "Failed"])}
    async for pod in api.list(core_v1.Pod, namespace=ALL_NS, fields=unfinished, chunk_size=PAGE_SIZE):
        summary.add(pod)
    return summary


def _is_unschedulable(pod: Any) -> bool:
    """Whether a new node could help. It cannot if the pod waits for its volume, or for pods that it has preempted."""
    if pod.metadata.deletionTimestamp or pod.status.nominatedNodeName:
        return False
    return any(
        condition.type == "PodScheduled"
        and condition.reason == "Unschedulable"
        and "persistentvolumeclaim" not in (condition.message or "").lower()
        for condition in pod.status.conditions or []
    )
