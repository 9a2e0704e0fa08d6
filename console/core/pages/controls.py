"""The sorting and filtering controls of a list. Each state is a URL, with the API's parameters."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.utils.text import slugify

from console.core.kinds import Kind
from console.core.models import ResourceQuerySet

#: The column headings whose `ordering` value is not their slug.
ORDERING_OF_HEADING = {"State": "phase", "Created": "creationTimestamp"}


@dataclass(frozen=True)
class Sorting:
    url: str
    #: "ascending" or "descending", for the column that the list is sorted by.
    direction: str


def controls(request: HttpRequest, kind: Kind, rows: ResourceQuerySet[Any]) -> dict[str, Any]:
    filters, query = kind.api.filterset_class.base_filters, request.GET
    stored = rows.order_by().values_list("phase", flat=True).distinct()
    phases = {phase.lower(): phase for phase in (query.get("phase", ""), *stored, *rows.model.unstored_phases) if phase}
    headings = {title: ORDERING_OF_HEADING.get(title, slugify(title)) for title in ("Name", "State", *kind.columns)}
    return {
        "phases": [(phase, key == query.get("phase", "").lower()) for key, phase in sorted(phases.items())],
        "selectors": [
            {"name": name, "title": field.label, "value": query.get(name, "")}
            for name, field in filters.items()
            if name.endswith("Selector")
        ],
        "sortings": {
            title: _sorting(request, kind, order)
            for title, order in headings.items()
            if order in filters["ordering"].param_map
        },
    }


def _sorting(request: HttpRequest, kind: Kind, order: str) -> Sorting:
    query = request.GET.copy()
    current = query.get("ordering") or str(next(iter(kind.model._meta.ordering or ()), ""))
    direction = {order: "ascending", f"-{order}": "descending"}.get(current, "")
    query["ordering"] = f"-{order}" if direction == "ascending" else order
    query.pop("page", None)
    return Sorting(f"?{query.urlencode()}", direction)
