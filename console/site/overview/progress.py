"""Work that is under way."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Value

from console.core import kinds
from console.core.db.bulk import compiled_once
from console.core.models import Reconciled, Resource, ResourceQuerySet, User
from console.core.models.resource import STUCK
from console.core.pages.tags import PHASE_TONES
from console.core.values.conditions import RECONCILED
from console.site import mentions
from console.site.mentions import Mention

MAX_SHOWN = 6
AT_REST = ("", *(phase for phases in PHASE_TONES.values() for phase in phases))


@dataclass(frozen=True)
class Progress:
    #: Each with what it is doing.
    shown: list[tuple[Mention, str]]
    total: int

    @property
    def rest(self) -> int:
        return self.total - len(self.shown)


def of(user: User) -> Progress:
    stirring = _stirring()
    models = [model for model in _models() if model.plural in stirring]
    found = mentions.gather((_busy(model.objects.for_user(user)) for model in models), MAX_SHOWN)
    total = sum({each.kind.plural: each.among for each in found}.values())
    return Progress([(each, _doing(each.object)) for each in found[:MAX_SHOWN]], total)


def _models() -> list[type[Reconciled]]:
    return [kind.model for kind in kinds.by_plural().values() if issubclass(kind.model, Reconciled)]


@compiled_once
def _stirring() -> Any:
    """The few kinds that have anything under way, for anyone."""
    first, *others = (
        model.objects.exclude(phase__in=AT_REST).order_by().values_list(Value(model.plural), flat=True)[:1]
        for model in _models()
    )
    return first.union(*others, all=True)


def _busy(rows: ResourceQuerySet[Any]) -> ResourceQuerySet[Any]:
    """What is stuck needs attention instead, and a busy owner stands for its parts."""
    owner = rows.model.parent_field
    return rows.exclude(phase__in=AT_REST).exclude(STUCK).filter(**{f"{owner}__phase__in": AT_REST} if owner else {})


def _doing(obj: Resource) -> str:
    messages = (each["message"] for each in obj.conditions if each["reason"] == "InProgress")
    return (obj.condition(RECONCILED).message or next(filter(None, messages), "")).partition("\n")[0]
