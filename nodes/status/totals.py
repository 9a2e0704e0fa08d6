"""A cluster's totals over its nodes, updated as each node changes."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from clusters.kube import quantities
from clusters.kube.quantities import Amounts
from console.core.values.conditions import Condition
from nodes.values.observations import PRESSURES, SUMMED_RESOURCES, ObservedNode

COLUMNS = ("capacity", "allocatable", "requested", "limits")


@dataclass(frozen=True, slots=True)
class NodeUsage:
    node: ObservedNode
    requested: Amounts
    limits: Amounts
    capacity: Amounts
    allocatable: Amounts


@dataclass(frozen=True)
class Totals:
    conditions: list[Condition]
    columns: dict[str, Any]


class RunningTotals:
    def __init__(self) -> None:
        self.usages: dict[str, NodeUsage] = {}
        self._amounts = {column: dict.fromkeys(SUMMED_RESOURCES, Decimal(0)) for column in COLUMNS}
        #: The nodes for which each condition is true.
        self._reporting: dict[str, set[str]] = {type: set() for type in ("Ready", *PRESSURES.values())}

    def put(self, name: str, usage: NodeUsage | None) -> None:
        self._add(self.usages.pop(name, None), -1)
        self._add(usage, 1)
        if usage:
            self.usages[name] = usage
        for type, names in self._reporting.items():
            if usage and usage.node.reports(type):
                names.add(name)
            else:
                names.discard(name)

    def totals(self) -> Totals:
        conditions = []
        for type, pressure in PRESSURES.items():
            affected = sorted(self._reporting[pressure])
            message = f"{pressure} on {', '.join(affected[:10])}." if affected else ""
            conditions.append(Condition(type, not affected, pressure if affected else "NoPressure", message))
        columns = {"node_count": len(self.usages), "ready_node_count": len(self._reporting["Ready"])}
        resources = {name: quantities.as_text(amounts) for name, amounts in self._amounts.items()}
        return Totals(conditions, columns | resources)

    def _add(self, usage: NodeUsage | None, sign: int) -> None:
        if usage and usage.node.is_schedulable_worker:
            for column, summed in self._amounts.items():
                for name in SUMMED_RESOURCES:
                    summed[name] += sign * getattr(usage, column).get(name, 0)
