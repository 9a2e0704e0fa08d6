"""A cluster's sums over its nodes, kept up as each one changes. Pure."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from clusters.kube import quantities
from clusters.kube.quantities import Amounts
from console.core.values.conditions import Condition
from nodes.values.observations import PRESSURES, SUMMED, ObservedNode

COLUMNS = ("capacity", "allocatable", "requested", "limits")


@dataclass(frozen=True, slots=True)
class Snapshot:
    node: ObservedNode
    requested: Amounts
    limits: Amounts
    capacity: Amounts
    allocatable: Amounts


@dataclass(frozen=True)
class Sums:
    conditions: list[Condition]
    columns: dict[str, Any]


class Tally:
    def __init__(self) -> None:
        self.snapshots: dict[str, Snapshot] = {}
        self._amounts = {column: dict.fromkeys(SUMMED, Decimal(0)) for column in COLUMNS}
        #: The nodes for which each condition is true.
        self._reporting: dict[str, set[str]] = {type: set() for type in ("Ready", *PRESSURES.values())}

    def put(self, name: str, snapshot: Snapshot | None) -> None:
        self._add(self.snapshots.pop(name, None), -1)
        self._add(snapshot, 1)
        if snapshot:
            self.snapshots[name] = snapshot
        for type, names in self._reporting.items():
            (names.add if snapshot and snapshot.node.reports(type) else names.discard)(name)

    def sums(self) -> Sums:
        conditions = []
        for type, pressure in PRESSURES.items():
            pressed = sorted(self._reporting[pressure])
            message = f"{pressure} on {', '.join(pressed[:10])}." if pressed else ""
            conditions.append(Condition(type, not pressed, pressure if pressed else "NoPressure", message))
        counts = {"node_count": len(self.snapshots), "ready_node_count": len(self._reporting["Ready"])}
        return Sums(conditions, {**counts, **{name: quantities.as_text(each) for name, each in self._amounts.items()}})

    def _add(self, snapshot: Snapshot | None, sign: int) -> None:
        if snapshot and snapshot.node.counts:
            for column, summed in self._amounts.items():
                for name in SUMMED:
                    summed[name] += sign * getattr(snapshot, column).get(name, 0)
