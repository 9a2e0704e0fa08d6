"""Parses, sums and formats Kubernetes resource quantities."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, ROUND_UP, Context, Decimal
from functools import lru_cache
from typing import Any

Amounts = dict[str, Decimal]
TITLES = {"cpu": "CPU", "memory": "Memory", "pods": "Pods"}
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
    return {name: parse_quantity(str(text)) for name, text in (resources or {}).items()}


@lru_cache(4096)
def parse_quantity(text: str) -> Decimal:
    """Parses any quantity from a cluster, rounded up to a thousandth and clamped between 0 and MAX_AMOUNT."""
    match = _QUANTITY.fullmatch(text)
    if not match:
        return Decimal(0)
    number, exponent, unit = match.groups()
    amount = _WIDE.multiply(_WIDE.create_decimal(f"{number}e{exponent or 0}"), _FACTORS[unit or ""])
    return min(max(Decimal(0), amount), MAX_AMOUNT).quantize(STEP, ROUND_UP)


def total(parts: Iterable[Amounts]) -> Amounts:
    summed: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            summed[name] = summed.get(name, Decimal(0)) + amount
    return summed


def _largest(parts: Iterable[Amounts]) -> Amounts:
    maxima: Amounts = {}
    for part in parts:
        for name, amount in part.items():
            maxima[name] = max(maxima.get(name, amount), amount)
    return maxima


def pod_resources(spec: Any, kind: str) -> Amounts:
    """Returns a pod's "requests" or "limits", as the scheduler counts them.

    That is the peak over the pod's life. A sidecar runs beside every container that starts after it.
    """

    def declared(part: Any) -> Amounts:
        return parse(getattr(part.resources, kind, None))

    sidecars: Amounts = {}
    peaks = []
    for container in spec.initContainers or []:
        peaks.append(total([sidecars, declared(container)]))
        if container.restartPolicy == "Always":
            sidecars = peaks[-1]
    running = total([sidecars, *map(declared, spec.containers or ())])
    peak = _largest([running, *peaks]) | declared(spec)
    overhead = parse(spec.overhead)
    if kind == "limits":  # overhead gives no limit to a resource that has none
        overhead = {name: amount for name, amount in overhead.items() if name in peak}
    return total([peak, overhead])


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


def format_rounded(name: str, amount: Decimal) -> str:
    if name != "memory":
        return f"{amount:,.2f}".rstrip("0").rstrip(".")
    units = {"Ei": 2**60, "Pi": 2**50, **BINARY_UNITS}
    unit, size = next(((unit, size) for unit, size in units.items() if amount >= size), ("", 1))
    return f"{amount / size:.1f}".removesuffix(".0") + f" {unit}B"


@dataclass(frozen=True)
class Bar:
    """A page's usage bar for one resource."""

    title: str
    requested: str
    allocatable: str
    limits: str
    percent: int


def bars(requested: Mapping[str, str], allocatable: Mapping[str, str], limits: Mapping[str, str]) -> list[Bar]:
    return [
        _bar(name, requested.get(name, "0"), allocatable[name], limits.get(name, "0"))
        for name in TITLES
        if parse_quantity(allocatable.get(name, "0"))
    ]


@lru_cache(4096)
def _bar(name: str, *texts: str) -> Bar:
    requested, allocatable, limit = map(parse_quantity, texts)
    shown_limit = format_rounded(name, limit) if limit else ""
    percent = min(100, round(100 * requested / allocatable))
    return Bar(TITLES[name], format_rounded(name, requested), format_rounded(name, allocatable), shown_limit, percent)
