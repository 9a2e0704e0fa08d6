"""Simulates the scheduler: which pending pods would fit a new node, and how many nodes they need."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from clusters.kube import quantities
from clusters.kube.quantities import Amounts
from nodes.values.scheduling import selectors

HOSTNAME = "kubernetes.io/hostname"
Labels = Mapping[str, str]


@dataclass(frozen=True)
class NodeShape:
    """The node that a pool would add."""

    labels: Labels
    taints: Sequence[Mapping[str, str]]
    #: Its allocatable resources, less those of its DaemonSets. None until the pool has had a node.
    allocatable: Amounts | None


@dataclass(frozen=True)
class PendingPod:
    namespace: str
    labels: Labels
    requests: Amounts
    spec: Mapping[str, Any] = field(repr=False)

    def affinity(self, kind: str) -> Any:
        return self.spec.get("affinity", {}).get(kind, {}).get("requiredDuringSchedulingIgnoredDuringExecution")

    @property
    def host_ports(self) -> set[tuple[int, str]]:
        ports = (port for container in self.spec["containers"] for port in container.get("ports", []))
        return {(port["hostPort"], port.get("protocol", "TCP")) for port in ports if port.get("hostPort")}


def fits(pod: PendingPod, shape: NodeShape) -> bool:
    terms = (pod.affinity("nodeAffinity") or {}).get("nodeSelectorTerms")
    return (
        pod.spec.get("nodeSelector", {}).items() <= shape.labels.items()
        and (terms is None or any(_matches_node_term(term, shape.labels) for term in terms))
        and all(_tolerates(pod, taint) for taint in shape.taints if taint["effect"] != "PreferNoSchedule")
        # Affinity by host name needs a pod that already runs on another node.
        and not any(term["topologyKey"] == HOSTNAME for term in pod.affinity("podAffinity") or [])
        and _has_capacity([pod], shape)
    )


def nodes_needed(pods: Iterable[PendingPod], shape: NodeShape) -> int:
    """Pack the pods by first fit, largest first. If a node's size is unknown, ask for one node, to learn it."""
    nodes: list[list[PendingPod]] = []
    for pod in sorted(pods, key=lambda pod: [pod.requests.get(name, 0) for name in ("cpu", "memory")], reverse=True):
        for node in nodes:
            if _has_capacity([*node, pod], shape) and not any(_conflict(pod, other) for other in node):
                node.append(pod)
                break
        else:
            nodes.append([pod])
    return len(nodes) if shape.allocatable is not None else min(len(nodes), 1)


def _has_capacity(pods: list[PendingPod], shape: NodeShape) -> bool:
    needed = quantities.total(pod.requests for pod in pods) | {"pods": Decimal(len(pods))}
    return shape.allocatable is None or all(amount <= shape.allocatable.get(name, 0) for name, amount in needed.items())


def _conflict(one: PendingPod, other: PendingPod) -> bool:
    return bool(one.host_ports & other.host_ports) or _has_anti_affinity(one, other) or _has_anti_affinity(other, one)


def _has_anti_affinity(pod: PendingPod, other: PendingPod) -> bool:
    return any(
        term["topologyKey"] == HOSTNAME
        and ("namespaceSelector" in term or other.namespace in term.get("namespaces", [pod.namespace]))
        and "labelSelector" in term
        and selectors.matches(term["labelSelector"], other.labels)
        for term in pod.affinity("podAntiAffinity") or []
    )


def _tolerates(pod: PendingPod, taint: Mapping[str, str]) -> bool:
    return any(
        toleration.get("key", "") in ("", taint["key"])
        and toleration.get("effect", "") in ("", taint["effect"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
        for toleration in pod.spec.get("tolerations", [])
    )


def _matches_node_term(term: Mapping[str, Any], labels: Labels) -> bool:
    fields = term.get("matchFields", [])
    # matchFields selects by node name, and a new node has none of the names that a term could list.
    if any(field["operator"] != "NotIn" for field in fields):
        return False
    return bool(fields or term.get("matchExpressions")) and selectors.matches(term, labels)
