"""Sums of Kubernetes quantities, and how they are shown."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

from lightkube.utils.quantity import parse_quantity

Amounts = dict[str, Decimal]
SHOWN = {"cpu": "CPU", "memory": "Memory", "pods": "Pods"}
BINARY_UNITS = {"Ti": 2**40, "Gi": 2**30, "Mi": 2**20, "Ki": 2**10}


def parse(resources: Mapping[str, Any] | None) -> Amounts:
    return {name: _amount(str(text)) for name, text in (resources or {}).items()}


@lru_cache(4096)
def _amount(text: str) -> Decimal:
    return parse_quantity(text) or Decimal(0)


def total(parts: Iterable[Amounts]) -> Amounts:
    summed: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            summed[name] = summed.get(name, Decimal(0)) + amount
    return summed


def largest(parts: Iterable[Amounts]) -> Amounts:
    most: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            most[name] = max(most.get(name, amount), amount)
    return most


def as_text(amounts: Amounts) -> dict[str, str]:
    return {name: _exact(name, amount) for name, amount in sorted(amounts.items())}


def _exact(name: str, amount: Decimal) -> str:
    if amount != amount.to_integral_value():
        return f"{int(amount * 1000)}m"
    if amount and name.startswith(("memory", "ephemeral-storage", "hugepages-")):
        for unit, size in BINARY_UNITS.items():
            if int(amount) % size == 0:
                return f"{int(amount) // size}{unit}"
    return str(int(amount))


def rounded(name: str, amount: Decimal) -> str:
    if name != "memory":
        return f"{amount:,.2f}".rstrip("0").rstrip(".")
    unit, size = next(((unit, size) for unit, size in BINARY_UNITS.items() if amount >= size), ("", 1))
    return f"{amount / size:.1f}".removesuffix(".0") + f" {unit}B"


@dataclass(frozen=True)
class Bar:
    title: str
    requested: str
    allocatable: str
    limits: str
    percent: int


def bars(requested: Mapping[str, str], allocatable: Mapping[str, str], limits: Mapping[str, str]) -> list[Bar]:
    return [
        _bar(name, requested.get(name, "0"), allocatable[name], limits.get(name, "0"))
        for name in SHOWN
        if _amount(allocatable.get(name, "0"))
    ]


@lru_cache(4096)
def _bar(name: str, *texts: str) -> Bar:
    used, room, most = map(_amount, texts)
    limit = rounded(name, most) if most else ""
    return Bar(SHOWN[name], rounded(name, used), rounded(name, room), limit, min(100, round(100 * used / room)))
