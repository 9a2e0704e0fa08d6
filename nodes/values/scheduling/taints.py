"""Taints, stored as a list of {key, value, effect}. A node has at most one for each key and effect."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field, field_validator

from console.core.values import names, nested
from console.core.values.problems import Invalid, Problem

EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
Taints = list[dict[str, str]]


class Taint(nested.Settings):
    key: str
    value: str = ""
    effect: str
    #: Kubernetes sets it. Accepted so that a taint can be copied from a node's status.
    time_added: str = Field("", exclude=True)

    @field_validator("key")
    @classmethod
    def _check_key(cls, key: str) -> str:
        if not names.is_key(key):
            raise ValueError(
                f"'{key[:80]}' is not a valid key. Use up to 63 letters, digits and - _ . "
                "with an optional prefix, as in example.org/gpu."
            )
        return key

    @field_validator("value")
    @classmethod
    def _check_value(cls, value: str) -> str:
        if not names.is_label_value(value):
            raise ValueError(
                f"'{value[:80]}' is not a valid value. Use up to 63 letters, digits and - _ . "
                "starting and ending with a letter or digit."
            )
        return value

    @field_validator("effect")
    @classmethod
    def _normalize_effect(cls, effect: str) -> str:
        for known in EFFECTS:
            if known.lower() == effect.lower():
                return known
        raise ValueError(f"'{effect[:80]}' is not an effect. Choose one of {', '.join(EFFECTS)}.")


def identity(taint: dict[str, str]) -> str:
    return f"{taint['key']}:{taint['effect']}"


def by_identity(taints: Iterable[dict[str, str]]) -> dict[str, str]:
    """Map each taint's KEY:EFFECT to its value, so that taints can be treated like labels."""
    return {identity(taint): taint.get("value", "") for taint in taints}


def as_list(values: dict[str, str]) -> Taints:
    parts = ((*name.split(":"), value) for name, value in values.items())
    return [{"key": key, "value": value, "effect": effect} for key, effect, value in parts]


def parse(data: list[Any], field: str) -> Taints:
    """Validate a list of taints, and return it in its stored form. Raise Invalid."""
    if len(data) > names.MAX_PAIRS:
        raise Invalid(Problem(field, f"At most {names.MAX_PAIRS} taints are allowed."))
    taints: dict[str, dict[str, str]] = {}
    for index, entry in enumerate(data):
        taint = nested.parse(Taint, entry, f"{field}.{index}").stored()
        if taints.setdefault(identity(taint), taint) is not taint:
            raise Invalid(Problem(f"{field}.{index}", f"The taint {identity(taint)} appears twice."))
    return list(taints.values())
