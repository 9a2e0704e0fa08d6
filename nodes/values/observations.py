"""What the watcher keeps of a Kubernetes node or pod. Pure."""

from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import msgspec

from clusters.kube import quantities
from clusters.kube.quantities import Amounts
from console.core.values.conditions import TRUTH, Condition

ROLE_PREFIX = "node-role.kubernetes.io/"
RESERVED_ROLES = {
    f"{ROLE_PREFIX}{role}" for role in ("control-plane", "controlplane", "master", "etcd", "load-balancer")
}
KEPT_STATUS = ("addresses", "capacity", "allocatable", "conditions", "nodeInfo", "daemonEndpoints")
SUMMED = ("cpu", "memory", "pods")
#: Each cluster condition, and the node condition that makes it false.
PRESSURES = {"SufficientDisk": "DiskPressure", "SufficientMemory": "MemoryPressure", "NoDiskPressure": "DiskPressure"}


@dataclass(frozen=True, slots=True)
class ObservedNode:
    labels: dict[str, str]
    annotations: dict[str, str]
    spec: dict[str, Any]
    status: dict[str, Any]

    @classmethod
    def of(cls, node: Any) -> "ObservedNode":
        """Without heartbeat times, so that a mere heartbeat gives an equal value and costs no write."""
        parts = {key: msgspec.to_builtins(getattr(node.status, key, None)) for key in KEPT_STATUS}
        kept = {key: part for key, part in parts.items() if part}
        for condition in kept.get("conditions", []):
            condition.pop("lastHeartbeatTime", None)
        return cls(
            node.metadata.labels or {}, node.metadata.annotations or {}, msgspec.to_builtins(node.spec) or {}, kept
        )

    @property
    def conditions(self) -> list[Condition]:
        return [
            Condition(
                entry["type"],
                TRUTH.get(entry["status"]),
                entry.get("reason", ""),
                entry.get("message", ""),
                entry.get("lastTransitionTime", ""),
            )
            for entry in self.status.get("conditions", [])
        ]

    def reports(self, type: str) -> bool:
        return any(each["type"] == type and each["status"] == "True" for each in self.status.get("conditions", []))

    def has_role(self, *roles: str) -> bool:
        return any(f"{ROLE_PREFIX}{role}" in self.labels for role in roles)

    def address(self, type: str) -> str:
        return next((each["address"] for each in self.status.get("addresses", []) if each["type"] == type), "")

    @property
    def is_worker(self) -> bool:
        return not any(taint["key"] in RESERVED_ROLES for taint in self.spec.get("taints", []))

    @property
    def counts(self) -> bool:
        """Whether its room is part of the cluster's."""
        return self.is_worker and not self.spec.get("unschedulable")


@dataclass(frozen=True, slots=True)
class SeenPod:
    node: str
    requests: Amounts
    limits: Amounts

    @classmethod
    def of(cls, pod: Any) -> "SeenPod":
        return cls(
            pod.spec.nodeName or "", quantities.demand(pod.spec, "requests"), quantities.demand(pod.spec, "limits")
        )


def usage(pods: Collection[SeenPod]) -> tuple[Amounts, Amounts]:
    """The requests and the limits of a node's pods."""
    requested = quantities.total(pod.requests for pod in pods) | {"pods": Decimal(len(pods))}
    return requested, quantities.total(pod.limits for pod in pods)
