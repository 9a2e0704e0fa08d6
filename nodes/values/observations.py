"""The parts of a Kubernetes node or pod that the watcher stores."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import msgspec

from clusters.kube import quantities
from clusters.kube.quantities import Amounts
from console.core.values.conditions import STATUS_VALUES, Condition

ROLE_PREFIX = "node-role.kubernetes.io/"
RESERVED_ROLES = {
    f"{ROLE_PREFIX}{role}" for role in ("control-plane", "controlplane", "master", "etcd", "load-balancer")
}
STORED_STATUS = ("addresses", "capacity", "allocatable", "conditions", "nodeInfo", "daemonEndpoints")
SUMMED_RESOURCES = ("cpu", "memory", "pods")
#: Maps each cluster condition to the node condition that makes it false.
PRESSURES = {"SufficientDisk": "DiskPressure", "SufficientMemory": "MemoryPressure", "NoDiskPressure": "DiskPressure"}


@dataclass(frozen=True, slots=True)
class ObservedNode:
    labels: dict[str, str]
    annotations: dict[str, str]
    spec: dict[str, Any]
    status: dict[str, Any]

    @classmethod
    def of(cls, node: Any) -> "ObservedNode":
        """Leave out heartbeat times, so that a heartbeat alone gives an equal value and causes no write."""
        parts = {key: msgspec.to_builtins(getattr(node.status, key, None)) for key in STORED_STATUS}
        status = {key: part for key, part in parts.items() if part}
        for condition in status.get("conditions", []):
            condition.pop("lastHeartbeatTime", None)
        spec = msgspec.to_builtins(node.spec) or {}
        return cls(node.metadata.labels or {}, node.metadata.annotations or {}, spec, status)

    @property
    def conditions(self) -> list[Condition]:
        return [
            Condition(
                entry["type"],
                STATUS_VALUES.get(entry["status"]),
                entry.get("reason", ""),
                entry.get("message", ""),
                entry.get("lastTransitionTime", ""),
            )
            for entry in self.status.get("conditions", [])
        ]

    def reports(self, type: str) -> bool:
        return any(entry["type"] == type and entry["status"] == "True" for entry in self.status.get("conditions", []))

    def has_role(self, *roles: str) -> bool:
        return any(f"{ROLE_PREFIX}{role}" in self.labels for role in roles)

    def address(self, type: str) -> str:
        return next((entry["address"] for entry in self.status.get("addresses", []) if entry["type"] == type), "")

    @property
    def is_worker(self) -> bool:
        return not any(taint["key"] in RESERVED_ROLES for taint in self.spec.get("taints", []))

    @property
    def is_schedulable_worker(self) -> bool:
        """Whether the node's resources count towards the cluster's totals."""
        return self.is_worker and not self.spec.get("unschedulable")


@dataclass(frozen=True, slots=True)
class ObservedPod:
    node: str
    requests: Amounts
    limits: Amounts

    @classmethod
    def of(cls, pod: Any) -> "ObservedPod":
        return cls(
            pod.spec.nodeName or "",
            quantities.pod_resources(pod.spec, "requests"),
            quantities.pod_resources(pod.spec, "limits"),
        )


def is_ready(obj: Any) -> bool:
    """Whether a pod or a node has the condition Ready."""
    return any(each.type == "Ready" and each.status == "True" for each in (obj.status and obj.status.conditions) or ())


def usage(pods: Collection[ObservedPod]) -> tuple[Amounts, Amounts]:
    """Return the total requests and limits of a node's pods."""
    requested = quantities.total(pod.requests for pod in pods) | {"pods": Decimal(len(pods))}
    return requested, quantities.total(pod.limits for pod in pods)


RKE_ADDRESS = "rke.cattle.io/external-ip"


@dataclass(frozen=True, slots=True)
class NodeAddresses:
    """The addresses at which a node can be reached."""

    external: str
    internal: str
    is_ready_worker: bool = False

    @classmethod
    def of(
        cls, addresses: Iterable[tuple[str, str]], annotations: Mapping[str, str], is_ready_worker: bool = False
    ) -> "NodeAddresses":
        first = dict(reversed(list(addresses)))
        external = first.get("ExternalIP") or annotations.get(RKE_ADDRESS, "")
        return cls(external, first.get("InternalIP", ""), is_ready_worker)

    def address(self, recorded: str) -> str:
        """A kubelet with no cloud provider reports no public address, so fall back to the one that Moorage recorded."""
        return (self.external or recorded or self.internal)[:253]
