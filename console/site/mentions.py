"""Lists objects of many kinds in one query."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Expression, F, TextField, Value, Window
from django.db.models.functions import Cast

from console.core import kinds
from console.core.models import Reconciled, Resource, ResourceQuerySet, Tenant, TenantResource

from .brief import full_name


@dataclass(frozen=True)
class Mention:
    kind: kinds.Kind
    #: Unsaved, with only what its address, its phase and its conditions take.
    object: Resource
    rank: int
    #: How many of its kind there were to choose from.
    among: int

    @property
    def full_name(self) -> str:
        return full_name(self.object)

    @property
    def phase(self) -> str:
        """Empty where the stored one may be out of date, as a token's is."""
        return self.object.phase if isinstance(self.object, Reconciled) else ""


def gather(sets: Iterable[ResourceQuerySet[Any]], most_each: int, rank: Expression | None = None) -> list[Mention]:
    """The lowest ranks come first, and then the kinds in the order given."""
    first, *others = parts = [_columns(rows, place, rank or Value(0))[:most_each] for place, rows in enumerate(sets)]
    found = sorted(first.union(*others, all=True), key=lambda row: row[:4])
    return [
        Mention(kinds.of(parts[place].model), _stand_in(parts[place].model, *facts), rank, among)
        for rank, place, *facts, among in found
    ]


def _columns(rows: ResourceQuerySet[Any], place: int, rank: Expression) -> Any:
    model = rows.model
    parent = F(f"{model.parent_field}__name") if model.parent_field else Value("")
    tenant = F("tenant__name") if issubclass(model, TenantResource) else Value("")
    columns = rows.annotate(
        its_rank=rank,
        its_place=Value(place),
        its_parent=Cast(parent, TextField()),
        its_tenant=Cast(tenant, TextField()),
        among=Window(Count("*")),
    )
    names = ("its_rank", "its_place", "name", "its_parent", "its_tenant", "phase", "conditions", "among")
    return columns.order_by("its_rank", "name").values_list(*names)


def _stand_in(model: type[Resource], name: str, parent: str, tenant: str, phase: str, conditions: Any) -> Resource:
    relations: dict[str, Any] = {"tenant": Tenant(name=tenant)} if tenant else {}
    if parent_model := model.parent_model():
        relations[str(model.parent_field)] = parent_model(name=parent, **relations)
    return model(name=name, phase=phase, conditions=conditions, **relations)
