"""Sums of Kubernetes quantities, and how they are shown."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, ROUND_UP, Context, Decimal
from functools import lru_cache
from typing import Any

Amounts = dict[str, Decimal]
SHOWN = {"cpu": "CPU", "memory": "Memory", "pods": "Pods"}
BINARY_UNITS = {"Ti": 2**40, "Gi": 2**30, "Mi": 2**20, "Ki": 2**10}
#: Kubernetes accepts any exponent, and counts no further than this. Sums of a million such amounts stay exact.
MAX_AMOUNT = Decimal(2**63 - 1)
STEP = Decimal("0.001")
# lightkube's parser knows neither n nor u, and fails above 1e25.
_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?\d{1,12})|([numkMGTPE]?|[KMGTPE]i))", re.A)
_FACTORS = {
    **{unit: Decimal(1000) ** power for power, unit in enumerate(("n", "u", "m", "", *"kMGTPE"), -3)},
    **{f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", 1)},
}
_WIDE = Context(prec=60, rounding=ROUND_UP, Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[])


def parse(resources: Mapping[str, Any] | None) -> Amounts:
    return {name: reported(str(text)) for name, text in (resources or {}).items()}


@lru_cache(4096)
def reported(text: str) -> Decimal:
    """Any quantity that a cluster gives, rounded up to a thousandth and kept between 0 and MAX_AMOUNT."""
    if not (found := _QUANTITY.fullmatch(text)):
        return Decimal(0)
    number, exponent, unit = found.groups()
    amount = _WIDE.multiply(_WIDE.create_decimal(f"{number}e{exponent or 0}"), _FACTORS[unit or ""])
    return min(max(Decimal(0), amount), MAX_AMOUNT).quantize(STEP, ROUND_UP)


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


def demand(spec: Any, kind: str) -> Amounts:
    """A pod's requests or limits, as the scheduler counts them.

    That is the most that runs at once, where sidecars run beside all that follow them.
    """

    def of(part: Any) -> Amounts:
        return parse(getattr(part.resources, kind, None))

    sidecars: Amounts = {}
    peaks = []
    for container in spec.initContainers or []:
        peaks.append(total([sidecars, of(container)]))
        if container.restartPolicy == "Always":
            sidecars = peaks[-1]
    running = total([sidecars, *map(of, spec.containers or ())])
    most = largest([running, *peaks]) | of(spec)
    overhead = parse(spec.overhead)
    # A pod with no limit has none with its overhead either.
    return total([most, {name: each for name, each in overhead.items() if kind == "requests" or name in most}])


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
    units = {"Ei": 2**60, "Pi": 2**50, **BINARY_UNITS}
    unit, size = next(((unit, size) for unit, size in units.items() if amount >= size), ("", 1))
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
        if reported(allocatable.get(name, "0"))
    ]


@lru_cache(4096)
def _bar(name: str, *texts: str) -> Bar:
    used, room, most = map(reported, texts)
    limit = rounded(name, most) if most else ""
    return Bar(SHOWN[name], rounded(name, used), rounded(name, room), limit, min(100, round(100 * used / room)))
