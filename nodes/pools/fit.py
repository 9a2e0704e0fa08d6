"""Which waiting pods a new node would take, and how many nodes they need. Pure, on objects as the API gives them."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from clusters.kube import quantities
from clusters.kube.quantities import Amounts

HOSTNAME = "kubernetes.io/hostname"
Labels = Mapping[str, str]


@dataclass(frozen=True)
class Shape:
    """A node that does not exist yet."""

    labels: Labels
    taints: Sequence[Mapping[str, str]]
    #: What is left beside its DaemonSets. None until the pool has had a node.
    room: Amounts | None


@dataclass(frozen=True)
class Pod:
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


def fits(pod: Pod, shape: Shape) -> bool:
    terms = (pod.affinity("nodeAffinity") or {}).get("nodeSelectorTerms")
    return (
        pod.spec.get("nodeSelector", {}).items() <= shape.labels.items()
        and (terms is None or any(_allows(term, shape.labels) for term in terms))
        and all(_tolerates(pod, taint) for taint in shape.taints if taint["effect"] != "PreferNoSchedule")
        # It must be beside a pod that runs elsewhere.
        and not any(term["topologyKey"] == HOSTNAME for term in pod.affinity("podAffinity") or [])
        and _has_room([pod], shape)
    )


def nodes_needed(pods: Iterable[Pod], shape: Shape) -> int:
    """First fit, largest first. Where the size of a node is not known, one, to find it out."""
    nodes: list[list[Pod]] = []
    for pod in sorted(pods, key=lambda pod: [pod.requests.get(name, 0) for name in ("cpu", "memory")], reverse=True):
        free = (
            each for each in nodes if _has_room([*each, pod], shape) and not any(_clash(pod, other) for other in each)
        )
        if (node := next(free, None)) is None:
            nodes.append(node := [])
        node.append(pod)
    return len(nodes) if shape.room is not None else min(len(nodes), 1)


def _has_room(pods: list[Pod], shape: Shape) -> bool:
    needed = quantities.total(pod.requests for pod in pods) | {"pods": Decimal(len(pods))}
    return shape.room is None or all(amount <= shape.room.get(name, 0) for name, amount in needed.items())


def _clash(one: Pod, other: Pod) -> bool:
    return bool(one.host_ports & other.host_ports) or _shuns(one, other) or _shuns(other, one)


def _shuns(pod: Pod, other: Pod) -> bool:
    return any(
        term["topologyKey"] == HOSTNAME
        and ("namespaceSelector" in term or other.namespace in term.get("namespaces", [pod.namespace]))
        and "labelSelector" in term
        and term["labelSelector"].get("matchLabels", {}).items() <= other.labels.items()
        and all(_holds(each, other.labels) for each in term["labelSelector"].get("matchExpressions", []))
        for term in pod.affinity("podAntiAffinity") or []
    )


def _tolerates(pod: Pod, taint: Mapping[str, str]) -> bool:
    return any(
        each.get("key", "") in ("", taint["key"])
        and each.get("effect", "") in ("", taint["effect"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in pod.spec.get("tolerations", [])
    )


def _allows(term: Mapping[str, Any], labels: Labels) -> bool:
    """A new node's name is none of those that a term could list."""
    expressions, fields = term.get("matchExpressions", []), term.get("matchFields", [])
    is_met = all(_holds(each, labels) for each in expressions) and all(each["operator"] == "NotIn" for each in fields)
    return bool(expressions or fields) and is_met


def _holds(expression: Mapping[str, Any], labels: Labels) -> bool:
    value, values = labels.get(expression["key"]), expression.get("values", [])
    if compare := {"Gt": operator.gt, "Lt": operator.lt}.get(expression["operator"]):
        try:
            return compare(int(value or ""), int(values[0]))
        except ValueError:
            return False
    verdicts = {
        "In": value in values,
        "NotIn": value not in values,
        "Exists": value is not None,
        "DoesNotExist": value is None,
    }
    return verdicts.get(expression["operator"], False)
