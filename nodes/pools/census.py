"""One reading of a cluster's pods, as the autoscaler needs it."""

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
from nodes.values.observations import SeenPod

from .fit import Pod

PAGE_SIZE = 500
MAX_WAITING = 2000


@dataclass
class Census:
    #: The pods for which the scheduler found no node.
    waiting: list[Pod] = field(default_factory=list)
    #: The nodes that run more than DaemonSets, static pods and the cluster's DNS.
    working: set[str] = field(default_factory=set)
    serving_dns: set[str] = field(default_factory=set)
    #: What each node's DaemonSets and static pods take.
    overhead: dict[str, Amounts] = field(default_factory=lambda: defaultdict(dict))

    def count(self, pod: Any) -> None:
        meta, seen = pod.metadata, SeenPod.of(pod)
        if any(owner.kind in ("DaemonSet", "Node") for owner in meta.ownerReferences or []):
            self.overhead[seen.node] = quantities.total(
                [self.overhead[seen.node], seen.requests, quantities.parse({"pods": 1})]
            )
        elif meta.namespace == NAMESPACE and DNS_LABELS.items() <= (meta.labels or {}).items():
            self.serving_dns |= {seen.node} - {""}
        elif seen.node:
            self.working.add(seen.node)
        elif _lacks_a_node(pod) and len(self.waiting) < MAX_WAITING:
            self.waiting.append(Pod(meta.namespace, meta.labels or {}, seen.requests, msgspec.to_builtins(pod.spec)))

    def occupied(self, removable: set[str]) -> set[str]:
        """DNS spreads to any second worker, so it keeps a node only where it would otherwise have none."""
        is_dns_safe = not self.working or bool(self.serving_dns - (removable - self.working))
        return self.working | set([] if is_dns_safe else sorted(self.serving_dns)[:1])


async def take(api: Api) -> Census:
    """From one list, so that no pod is seen both waiting and placed."""
    census = Census()
    unfinished: dict[str, Any] = {"status.phase": operators.not_in(["Succeeded", "Failed"])}
    async for pod in api.list(core_v1.Pod, namespace=ALL_NS, fields=unfinished, chunk_size=PAGE_SIZE):
        census.count(pod)
    return census


def _lacks_a_node(pod: Any) -> bool:
    """And nothing else: no node helps a pod that waits for its volume, or for the pods that it has preempted."""
    if pod.metadata.deletionTimestamp or pod.status.nominatedNodeName:
        return False
    return any(
        each.type == "PodScheduled"
        and each.reason == "Unschedulable"
        and "persistentvolumeclaim" not in (each.message or "").lower()
        for each in pod.status.conditions or []
    )
