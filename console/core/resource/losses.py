"""What saving an edit would destroy. A form names it and asks first; an API call is consent."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from console.core.models import Resource

#: Given the object as it is and as it would be, says in words what would go. Makes no network call.
Rule = Callable[[Any, Any], list[str]]
_rules: dict[type[Resource], list[Rule]] = defaultdict(list)


def register(model: type[Resource], rule: Rule) -> None:
    _rules[model].append(rule)


def of(old: Resource | None, new: Resource) -> list[str]:
    return [loss for rule in _rules[type(new)] for loss in rule(old, new)] if old else []
