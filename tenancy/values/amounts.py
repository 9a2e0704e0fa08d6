"""Parses and formats Kubernetes quantities and resource names. An amount is in billionths, so sums are exact."""

import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

from console.core.values import names
from console.core.values.problems import Invalid, Problem, suggestion

#: Resource names with their quantities, as stored and shown.
Hard = dict[str, str]

ONE = 10**9
LARGEST = (2**63 - 1) * ONE
MAX_RESOURCES = 100
BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", 1)}
DECIMAL = {letter: 1000**power for power, letter in enumerate("kMGTPE", 1)}
FRACTIONS = {"m": 10**6, "u": 10**3, "n": 1}
QUANTITY = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))(?:[eE]([-+]?\d{1,2})|([KMGTPE]i|[numkMGTPE]))?", re.A)

COMPUTE = ("cpu", "memory", "ephemeral-storage")
STANDARD = (
    *(f"{kind}{name}" for kind in ("", "requests.", "limits.") for name in COMPUTE),
    "requests.storage",
    "pods",
    "services",
    "services.nodeports",
    "services.loadbalancers",
    "persistentvolumeclaims",
    "configmaps",
    "secrets",
    "replicationcontrollers",
    "resourcequotas",
)
HUGE_PAGES = re.compile(r"(?:requests\.)?hugepages-[0-9]+[KMG]i")


@lru_cache(maxsize=4096)
def parse(text: str) -> int:
    match = QUANTITY.fullmatch(text) if len(text) <= 64 else None
    if not match:
        raise ValueError(f"'{text[:40]}' is not a quantity. {_spelling_hint(text)}")
    number, exponent, suffix = match.groups()
    unit = FRACTIONS.get(suffix) or (BINARY | DECIMAL).get(suffix, 1) * ONE
    amount = Fraction(number) * Fraction(10) ** int(exponent or 0) * unit
    if amount < 0:
        raise ValueError("A quantity cannot be negative.")
    if amount.denominator != 1:
        raise ValueError("This is finer than Kubernetes can count.")
    return int(amount)


def _spelling_hint(text: str) -> str:
    """Suggests the Kubernetes spelling of sizes such as 4GB, 4 GiB and 512mi."""
    if match := re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) *([kgtp]i?b?|m(?:i|b|ib))", text, re.I | re.A):
        return f"Did you mean {match[1]}{match[2][0].upper()}i?"
    return "Write it as Kubernetes does: 2, 500m, 1.5Gi or 10G."


def format_exact(name: str, amount: int) -> str:
    """Formats an amount exactly, in its canonical spelling."""
    whole, rest = divmod(amount, ONE)
    if rest:
        return next(f"{amount // size}{suffix}" for suffix, size in FRACTIONS.items() if amount % size == 0)
    units = {"": 1, **(BINARY | DECIMAL if whole and is_bytes(name) else {})}
    suffix = max((suffix for suffix, size in units.items() if whole % size == 0), key=units.__getitem__)
    return f"{whole // units[suffix]}{suffix}"


def format_rounded(name: str, amount: int) -> str:
    """Formats an amount for display, rounded."""
    suffix, size = "", 1
    if is_bytes(name):
        suffix, size = next((unit for unit in reversed(BINARY.items()) if amount >= unit[1] * ONE), ("", 1))
    return f"{amount / size / ONE:,.{2 if suffix else 3}f}".rstrip("0").rstrip(".") + suffix


def is_bytes(name: str) -> bool:
    last = name.rpartition("/")[2]
    is_extended = "/" in name and ".storageclass.storage.k8s.io/" not in name
    return not is_extended and (last.endswith(("memory", "storage")) or "hugepages-" in last)


def is_cpu(name: str) -> bool:
    return key(name) in ("cpu", "limits.cpu")


@lru_cache(maxsize=1024)
def key(name: str) -> str:
    """Returns the canonical name of a resource that has several. In a quota, `cpu` and `requests.cpu` are the same."""
    bare = name.removeprefix("requests.")
    if bare in COMPUTE or bare.startswith("hugepages-"):
        return bare
    if "/" in name and not name.startswith("count/") and "k8s.io/" not in name:
        # An extended resource, such as a GPU, whose requests and limits are always equal.
        return f"requests.{bare.removeprefix('limits.')}"
    return name


def by_key(hard: Mapping[str, str]) -> dict[str, int]:
    return {key(name): parse(text) for name, text in hard.items()}


def for_quota(hard: Hard) -> Hard:
    """Renames extended resources: a ResourceQuota accepts `a.org/gpu`, but enforces only `requests.a.org/gpu`."""
    return {key(name) if "/" in name else name: text for name, text in hard.items()}


def clean(given: object, field: str) -> Hard:
    """Validates typed limits and returns them in canonical spelling. An empty value means no limit."""
    if not isinstance(given, dict):
        raise Invalid(Problem(field, 'Expected an object, such as {"cpu": "2", "memory": "4Gi"}.'))
    if len(given) > MAX_RESOURCES:
        raise Invalid(Problem(field, f"At most {MAX_RESOURCES} resources can be limited."))
    hard: Hard = {}
    problems = []
    for typed, value in given.items():
        name = typed.strip()
        text = "" if value is None else str(value).strip()
        name = name.lower() if name.lower() in STANDARD else name
        try:
            if text:
                hard[name] = _clean_quantity(name, text, hard)
        except ValueError as error:
            problems.append(Problem(f"{field}.{typed[:253]}", str(error)))
    if problems:
        raise Invalid(*problems)
    return hard


def _clean_quantity(name: str, text: str, others: Hard) -> str:
    has_domain = "/" in name and names.is_key(name) and names.is_key(key(name))
    if not (name in STANDARD or HUGE_PAGES.fullmatch(name) or has_domain):
        hint = f"{suggestion(name, STANDARD)} Others need a domain, as in example.org/gpu or count/jobs.batch."
        raise ValueError(f"'{name[:80]}' is not a resource that a quota can limit.{hint}")
    amount = parse(text)
    if amount > LARGEST:
        raise ValueError("This is larger than Kubernetes can count.")
    if amount % FRACTIONS["m"] and not is_bytes(name):
        raise ValueError("This is finer than 1m, to which a cluster would round it up.")
    if is_bytes(name):
        if text.endswith("m") and 0 < amount < 1024 * ONE:
            raise ValueError(f"{text} is thousandths of a byte. Did you mean {text[:-1]}Mi?")
        amount += -amount % ONE  # round up: 1.1Gi is not a whole number of bytes, which some quotas require
    elif amount % ONE and not is_cpu(name):
        raise ValueError(f"{name} is counted, so it must be a whole number.")
    for other, other_text in others.items():
        if key(other) == key(name) and parse(other_text) != amount:
            raise ValueError(f"This is the same limit as {other}, which is given as {other_text}. Keep one.")
    return format_exact(name, amount)
