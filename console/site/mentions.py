"""Lists objects of many kinds in two queries."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import F, TextField, Value
from django.db.models.functions import Cast

from console.core import kinds
from console.core.models import Reconciled, Resource, ResourceQuerySet, Tenant, TenantResource

from .summaries import full_name

BEST = """(
    SELECT CASE WHEN name = ANY(%s::text[]) THEN 0 WHEN name ^@ ANY(%s::text[]) THEN 1 ELSE 2 END,
        %s, name, uid, COUNT(*) OVER ()
    FROM ({}) AS found (uid, name) ORDER BY 1, name LIMIT %s
)"""


@dataclass(frozen=True)
class Mention:
    kind: kinds.Kind
    #: Unsaved, with only what its address, its phase and its conditions take.
    object: Resource
    #: How many of its kind there were to choose from.
    among: int

    @property
    def full_name(self) -> str:
        return full_name(self.object)

    @property
    def phase(self) -> str:
        """Empty where the stored one may be out of date, as a token's is."""
        return self.object.phase if isinstance(self.object, Reconciled) else ""


def gather(sets: Iterable[ResourceQuerySet[Any]], most_each: int, words: Sequence[str] = ()) -> list[Mention]:
    """A name that equals the last word comes first, then a name that starts with one, and then the kinds in order."""
    in_order = list(sets)
    chosen = _choose(in_order, most_each, [word.lower() for word in words])
    places = {place for _, place, *_ in chosen}
    parts = [_facts(in_order[each].model, [uid for _, place, _, uid, _ in chosen if place == each]) for each in places]
    facts = {uid: rest for uid, *rest in parts[0].union(*parts[1:], all=True)} if parts else {}
    return [
        Mention(kinds.of(model := in_order[place].model), _stand_in(model, name, *facts[uid]), among)
        for _, place, name, uid, among in sorted(chosen)
        if uid in facts
    ]


def _choose(sets: Sequence[ResourceQuerySet[Any]], most_each: int, words: list[str]) -> list[Any]:
    """Wrapped by hand, since Django takes longer to compile this for every kind than PostgreSQL to answer."""
    statements, parameters = [], list[Any]()
    for place, rows in enumerate(sets):
        with suppress(EmptyResultSet):
            inner, its_own = rows.order_by().values_list("pk", "name").query.sql_with_params()
            statements.append(BEST.format(inner))
            parameters += [words[-1:], words, place, *its_own, most_each]
    if not statements:
        return []
    with connection.cursor() as cursor:
        cursor.execute(" UNION ALL ".join(statements), parameters)
        return cursor.fetchall()


def _facts(model: type[Resource], uids: list[UUID]) -> Any:
    parent = F(f"{model.parent_field}__name") if model.parent_field else Value("")
    tenant = F("tenant__name") if issubclass(model, TenantResource) else Value("")
    columns = ("pk", Cast(parent, TextField()), Cast(tenant, TextField()), "phase", "conditions")
    return model.objects.filter(pk__in=uids).order_by().values_list(*columns)


def _stand_in(model: type[Resource], name: str, parent: str, tenant: str, phase: str, conditions: Any) -> Resource:
    relations: dict[str, Any] = {"tenant": Tenant(name=tenant)} if tenant else {}
    if parent_model := model.parent_model():
        relations[str(model.parent_field)] = parent_model(name=parent, **relations)
    return model(name=name, phase=phase, conditions=conditions, **relations)
