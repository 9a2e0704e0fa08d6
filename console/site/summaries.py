"""Reads many objects of any kind cheaply: enough to name each, link to it and say how it is."""

from typing import Any

from console.core.models import Resource, ResourceQuerySet, TenantResource


def briefly(rows: ResourceQuerySet[Any], *needed: str) -> Any:
    """Without the columns that are slow to decrypt or parse, but for the conditions and those named."""
    model = rows.model
    related = ["tenant"] * issubclass(model, TenantResource)
    left_out = [name for name in model.slow_columns() if name not in ("conditions", *needed)]
    if parent := model.parent_model():
        related.append(f"{model.parent_field}__tenant")
        left_out += parent.slow_columns(str(model.parent_field))
    return (rows.select_related(*related) if related else rows).defer(*left_out)


def full_name(obj: Resource) -> str:
    return f"{obj.parent_name}/{obj.name}" if obj.parent else obj.name
