"""Parses `extraArgs` the way that Kubernetes' programs do."""

import difflib
from collections.abc import Iterable

from clusters.values.rke import Service

BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}


def of(service: Service) -> dict[str, str]:
    """Return a service's `extraArgs`, with underscores in their names replaced by hyphens."""
    return {name.replace("_", "-"): value for name, value in (service.extra_args or {}).items()}


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def boolean(text: str) -> bool:
    if text not in BOOLEANS:
        raise ValueError("true or false")
    return BOOLEANS[text]


def feature_gates(text: str) -> dict[str, bool]:
    pairs = [item.partition("=")[::2] for item in items(text)]
    if not all(name.strip() and value.strip() in BOOLEANS for name, value in pairs):
        raise ValueError("names with true or false, such as A=true,B=false")
    return {name.strip(): BOOLEANS[value.strip()] for name, value in pairs}


def suggestion(flag: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(flag, list(known), 1, 0.75)
    return f" Did you mean --{close[0]}?" if close else ""
