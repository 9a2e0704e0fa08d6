"""Reads many objects of any kind cheaply: enough to name each, link to it and say how it is."""

from typing import Any

from django.db import models

from console.core.models import Resource, ResourceQuerySet, TenantResource
from console.core.secrets import SecretField


def briefly(rows: ResourceQuerySet[Any], *needed: str) -> Any:
    """Without the columns that are slow to decrypt or parse, but for the conditions and those named."""
    model = rows.model
    related = ["tenant"] * issubclass(model, TenantResource)
    left_out = [name for name in _slow_columns(model) if name not in ("conditions", *needed)]
    if parent := model.parent_model():
        related.append(f"{model.parent_field}__tenant")
        left_out += [f"{model.parent_field}__{name}" for name in _slow_columns(parent)]
    return (rows.select_related(*related) if related else rows).defer(*left_out)


def full_name(obj: Resource) -> str:
    return f"{obj.parent_name}/{obj.name}" if obj.parent else obj.name


def _slow_columns(model: type[Resource]) -> list[str]:
    return [each.name for each in model._meta.fields if isinstance(each, SecretField | models.JSONField)]
