"""Evaluates Kubernetes label selectors, given as the API's JSON."""

import operator
from collections.abc import Mapping
from typing import Any


def matches(selector: Mapping[str, Any], labels: Mapping[str, str]) -> bool:
    if not selector.get("matchLabels", {}).items() <= labels.items():
        return False
    return all(_matches_expression(expression, labels) for expression in selector.get("matchExpressions", []))


def _matches_expression(expression: Mapping[str, Any], labels: Mapping[str, str]) -> bool:
    value, values = labels.get(expression["key"]), expression.get("values", [])
    if compare := {"Gt": operator.gt, "Lt": operator.lt}.get(expression["operator"]):
        try:
            return compare(int(value or ""), int(values[0]))
        except ValueError:
            return False
    results = {"In": value in values, "NotIn": value not in values}
    results |= {"Exists": value is not None, "DoesNotExist": value is None}
    return results.get(expression["operator"], False)
