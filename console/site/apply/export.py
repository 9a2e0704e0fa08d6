"""Objects as manifests: what people wrote, without secrets, in a form that applies again."""

import difflib
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from console.core.api.serializers import Part, ResourceSerializer
from console.core.formats import yaml
from console.core.models import Resource, Tenant, TenantResource, User
from console.core.values.secrets import SecretField, unpack
from nodes.models import CloudCredential, Node, NodeDriver, NodeTemplate

from .documents import new_serializer, serializer_of
from .write.order import DECLARED

#: They hold for one console, or for one moment.
PASSING = ("resourceVersion", "approvedPlan", "desiredNodeUnschedulable")


def text_of(objects: Iterable[Resource]) -> str:
    serializers = cache(new_serializer)  # its own, since `writable` is not for several threads
    return "---\n".join(_document(obj, serializers(type(obj))) for obj in objects)


def with_parts(user: User, obj: Resource) -> Iterator[Resource]:
    if isinstance(obj, Tenant):
        yield from of_tenant(user, obj)
        return
    yield obj
    for model in DECLARED:
        if model.parent_model() is type(obj):
            yield from _declared(user, model).filter(**{str(model.parent_field): obj})


def of_tenant(user: User, tenant: Tenant) -> Iterator[Resource]:
    """All of it that the user can see, with the downloaded drivers that it uses."""
    used = {uid for model in (CloudCredential, NodeTemplate) for uid in _drivers(user, model, tenant)}
    yield from _declared(user, NodeDriver).filter(builtin=False, pk__in=used)
    yield tenant
    for model in DECLARED:
        if issubclass(model, TenantResource):
            yield from _declared(user, model).filter(tenant=tenant)


def manifest(model: type[Resource], data: dict[str, Any]) -> dict[str, Any]:
    """From an object as the API gives it."""
    written = _written(serializer_of(model), data)
    written["metadata"] = {key: value for key, value in written["metadata"].items() if value}
    return written


def difference(model: type[Resource], before: dict[str, Any] | None, after: dict[str, Any]) -> list[str]:
    """The lines of a unified diff."""
    old, new = (yaml.dump(_brief(manifest(model, each))).splitlines() if each else [] for each in (before, after))
    return list(difflib.unified_diff(old, new, lineterm=""))[3:]


def _brief(fields: dict[str, Any]) -> dict[str, Any]:
    """Without the fields that are unset. In a map, such as labels, an empty value means something."""
    given = {key: value for key, value in fields.items() if value not in (None, "", [], {})}
    return given | {key: _brief(given[key]) for key in ("spec", "customConfig", "bastion") if key in given}


def _declared(user: User, model: type[Resource]) -> Any:
    rows: Any = model.objects.for_user(user).for_display().filter(deleted_at=None)
    if model.parent_field:
        rows = rows.filter(**{f"{model.parent_field}__deleted_at": None}).order_by(
            f"{model.parent_field}__name", "name"
        )
    return rows.filter(pool=None, imported=False) if model is Node else rows


def _drivers(user: User, model: type[Resource], tenant: Tenant) -> Any:
    return _declared(user, model).filter(tenant=tenant).values_list("driver", flat=True)


def _document(obj: Resource, serializer: ResourceSerializer) -> str:
    data = manifest(type(obj), serializer.writable(obj))
    secrets = ", ".join(_secrets(obj, data))
    return (f"# Secrets left out: {secrets}\n" if secrets else "") + yaml.dump(data)


def _written(part: Part, data: dict[str, Any]) -> dict[str, Any]:
    fields = {key: part.fields[key] for key in data if not part.fields[key].read_only and key not in PASSING}
    return {key: _written(field, data[key]) if isinstance(field, Part) else data[key] for key, field in fields.items()}


def _secrets(obj: Any, data: dict[str, Any]) -> Iterator[str]:
    hosted = next((f"spec.{key}" for key in data["spec"] if key.endswith("Config")), "")
    packed = {"secret_config": "spec.config", "host_secrets": "spec.customConfig", "hosted_secrets": hosted}
    packed["engine_secrets"] = "spec.engineEnv"
    for column in obj.spec_fields:
        if not (isinstance(obj._meta.get_field(column), SecretField) and (value := getattr(obj, column))):
            continue
        if column in packed:
            yield from _paths(packed[column], unpack(value))
        elif column == "manifest":  # which is shown but for its Secrets
            if data["spec"]["manifest"] != value:
                yield "spec.manifest"
        elif column == "registry_passwords":
            yield from (f"spec.rkeConfig.privateRegistries.{number}.password" for number in range(len(unpack(value))))
        else:
            yield next(path for path, field in serializer_of(obj._meta.model).leaves() if field.source == column)
    if isinstance(obj, User) and obj.has_usable_password():
        yield "spec.password"


def _paths(path: str, secrets: dict[str, Any]) -> Iterator[str]:
    for key, value in secrets.items():
        name = f"{path}.{key if key.isprintable() else ascii(key)}"
        yield from _paths(name, value) if isinstance(value, dict) else [name]
