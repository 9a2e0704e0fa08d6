"""Lists what saving an edit would destroy. A form shows the list and asks first; an API call counts as consent."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from console.core.models import Resource

Rule = Callable[[Any, Any], list[str]]
_rules: dict[type[Resource], list[Rule]] = defaultdict(list)
#: For a kind that an edit of its parent can delete: what goes with one of its objects.
deletion_rules: dict[type[Resource], Callable[[Any], list[str]]] = {}
MAX_NAMED = 10


def register(model: type[Resource], rule: Rule) -> None:
    """Add a rule for a model. Forms call `rule(old, new)` with the stored and the edited object before they save.

    It returns a phrase for each thing that the edit would destroy, to follow "Saving removes". It runs under the
    tenant's lock, so it must make no network call.
    """
    _rules[model].append(rule)


def of(old: Resource | None, new: Resource) -> list[str]:
    return [loss for rule in _rules[type(new)] for loss in rule(old, new)] if old else []


def of_deletion(obj: Resource) -> list[str]:
    rule = deletion_rules.get(type(obj))
    return [f"the {obj.noun()} {obj.name}", *(rule(obj) if rule else ())]


def as_text(lost: list[str]) -> str:
    more = f"; and {len(lost) - MAX_NAMED} more" if len(lost) > MAX_NAMED else ""
    return "; ".join(lost[:MAX_NAMED]) + more
