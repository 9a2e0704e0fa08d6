"""Cheap queries over resources of any kind, for the overview, search and attention checks."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import F, Q, TextField, Value
from django.db.models.functions import Cast

from console.core import kinds
from console.core.models import Reconciled, Resource, ResourceQuerySet, Tenant, TenantResource

#: The best matches of one queryset, each as (rank, index of the queryset, name, uid, count of all its rows).
BEST_MATCHES = """(
    SELECT CASE WHEN name = ANY(%s::text[]) THEN 0 WHEN name ^@ ANY(%s::text[]) THEN 1 ELSE 2 END,
        %s, name, uid, COUNT(*) OVER ()
    FROM ({}) AS found (uid, name) ORDER BY 1, name LIMIT %s
)"""


def has_condition(type: str, status: bool) -> Q:
    return Q(conditions__contains=[{"type": type, "status": str(status)}])


def defer_slow(rows: ResourceQuerySet[Any], *needed: str) -> Any:
    """Defers the columns that are slow to decrypt or parse, except `conditions` and the `needed` ones.

    It also joins the tenant and the parent, so that an object's name and URL cost no further query.
    """
    model = rows.model
    deferred = [name for name in model.slow_columns() if name not in ("conditions", *needed)]
    if issubclass(model, TenantResource):
        rows = rows.select_related("tenant")
    if parent := model.parent_model():
        rows = rows.select_related(f"{model.parent_field}__tenant")
        deferred += parent.slow_columns(str(model.parent_field))
    return rows.defer(*deferred)


def full_name(obj: Resource) -> str:
    return f"{obj.parent_name}/{obj.name}" if obj.parent else obj.name


@dataclass(frozen=True)
class Summary:
    kind: kinds.Kind
    #: An unsaved instance that has only its uid, the fields for its URL, its phase and its conditions.
    object: Resource
    #: How many objects of this kind matched, including those past the limit.
    kind_total: int

    @property
    def full_name(self) -> str:
        return full_name(self.object)

    @property
    def phase(self) -> str:
        """The phase, or "" for a kind whose stored phase may be out of date, such as a token."""
        return self.object.phase if isinstance(self.object, Reconciled) else ""


def summarize(querysets: Iterable[ResourceQuerySet[Any]], limit: int, words: Sequence[str] = ()) -> list[Summary]:
    """Lists up to `limit` objects from each queryset, in two queries for all of them.

    Names that equal the last of `words` come first, then names that start with any word, then the rest in the order
    of the querysets.
    """
    querysets = list(querysets)
    matches = sorted(_best_matches(querysets, limit, [word.lower() for word in words]))
    if not matches:
        return []
    uids: dict[type[Resource], list[UUID]] = {}
    for _, index, _, uid, _ in matches:
        uids.setdefault(querysets[index].model, []).append(uid)
    first, *others = (_details(model, uids[model]) for model in uids)
    details = {uid: columns for uid, *columns in first.union(*others, all=True)}
    summaries = []
    for _, index, name, uid, total in matches:
        if uid in details:  # it may have been deleted between the two queries
            model = querysets[index].model
            summaries.append(Summary(kinds.of(model), _unsaved(model, uid, name, *details[uid]), total))
    return summaries


def total_count(summaries: Iterable[Summary]) -> int:
    """Returns how many objects matched, including those past the limit."""
    return sum({summary.kind.plural: summary.kind_total for summary in summaries}.values())


def _best_matches(querysets: Sequence[ResourceQuerySet[Any]], limit: int, words: list[str]) -> list[Any]:
    # This is raw SQL because Django takes longer to compile it for every kind than PostgreSQL takes to answer.
    statements = []
    parameters: list[Any] = []
    for index, rows in enumerate(querysets):
        with suppress(EmptyResultSet):
            inner_sql, inner_parameters = rows.order_by().values_list("pk", "name").query.sql_with_params()
            statements.append(BEST_MATCHES.format(inner_sql))
            parameters += [words[-1:], words, index, *inner_parameters, limit]
    if not statements:
        return []
    with connection.cursor() as cursor:
        cursor.execute(" UNION ALL ".join(statements), parameters)
        return cursor.fetchall()


def _details(model: type[Resource], uids: list[UUID]) -> Any:
    parent = F(f"{model.parent_field}__name") if model.parent_field else Value("")
    tenant = F("tenant__name") if issubclass(model, TenantResource) else Value("")
    columns = ("pk", Cast(parent, TextField()), Cast(tenant, TextField()), "phase", "conditions")
    return model.objects.filter(pk__in=uids).order_by().values_list(*columns)


def _unsaved(
    model: type[Resource], uid: UUID, name: str, parent: str, tenant: str, phase: str, conditions: Any
) -> Resource:
    relations: dict[str, Any] = {"tenant": Tenant(name=tenant)} if tenant else {}
    if parent_model := model.parent_model():
        relations[str(model.parent_field)] = parent_model(name=parent, **relations)
    return model(uid=uid, name=name, phase=phase, conditions=conditions, **relations)
