"""The overview's list of work in progress."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Value

from console.core import kinds
from console.core.db.bulk import compiled_once
from console.core.models import Reconciled, Resource, ResourceQuerySet, User
from console.core.models.resource import STUCK
from console.core.values import phases
from console.core.values.conditions import RECONCILED
from console.site.queries import Summary, summarize, total_count

MAX_SHOWN = 6
SETTLED_PHASES = ("", *phases.SETTLED)


@dataclass(frozen=True)
class Progress:
    #: Each object, with a line that says what it is doing.
    shown: list[tuple[Summary, str]]
    total: int

    @property
    def hidden_count(self) -> int:
        return self.total - len(self.shown)


def for_user(user: User) -> Progress:
    busy_kinds = _busy_kinds()
    querysets = [_busy(model.objects.for_user(user)) for model in _reconciled_models() if model.plural in busy_kinds]
    summaries = summarize(querysets, MAX_SHOWN)
    return Progress([(summary, _activity(summary.object)) for summary in summaries[:MAX_SHOWN]], total_count(summaries))


def _reconciled_models() -> list[type[Reconciled]]:
    return [kind.model for kind in kinds.by_plural().values() if issubclass(kind.model, Reconciled)]


@compiled_once
def _busy_kinds() -> Any:
    """Selects the plurals of the few kinds that have any work in progress, for any user."""
    first, *others = (
        model.objects.exclude(phase__in=SETTLED_PHASES).order_by().values_list(Value(model.plural), flat=True)[:1]
        for model in _reconciled_models()
    )
    return first.union(*others, all=True)


def _busy(rows: ResourceQuerySet[Any]) -> ResourceQuerySet[Any]:
    """Leaves out stuck objects, which are attention items instead, and the parts of a parent that is itself listed."""
    if rows.model.parent_field:
        rows = rows.filter(**{f"{rows.model.parent_field}__phase__in": SETTLED_PHASES})
    return rows.exclude(phase__in=SETTLED_PHASES).exclude(STUCK)


def _activity(obj: Resource) -> str:
    messages = (condition["message"] for condition in obj.conditions if condition["reason"] == "InProgress")
    return (obj.condition(RECONCILED).message or next(filter(None, messages), "")).partition("\n")[0]
