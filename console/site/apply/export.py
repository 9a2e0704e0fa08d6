"""Exports objects as manifests that can be applied again: their specs, without status or secrets."""

import difflib
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from clusters.models import Cluster
from console.core.api.serializers import ResourceSerializer, StrictSerializer
from console.core.formats import yaml
from console.core.models import Resource, Tenant, TenantResource, User
from console.core.values.secrets import SecretField, unpack
from nodes.models import CloudCredential, KubernetesRelease, Node, NodeDriver, NodeTemplate, ReleaseSource
from nodes.values.releases.versions import minor_of

from .documents import new_serializer, shared_serializer
from .order import DECLARATIVE_KINDS

#: Fields that are valid only in one console or at one moment, and so are not exported.
TRANSIENT_FIELDS = ("resourceVersion", "approvedPlan", "desiredNodeUnschedulable", "revision")


def to_yaml(objects: Iterable[Resource]) -> str:
    serializers = cache(new_serializer)  # not the shared ones, since `writable` is not thread-safe
    return "---\n".join(_document(obj, serializers(type(obj))) for obj in objects)


def with_parts(user: User, obj: Resource) -> Iterator[Resource]:
    if isinstance(obj, Tenant):
        yield from _tenant_objects(user, obj)
        return
    yield obj
    for model in DECLARATIVE_KINDS:
        if model.parent_model() is type(obj):
            yield from _exportable(user, model).filter(**{str(model.parent_field): obj})


def _tenant_objects(user: User, tenant: Tenant) -> Iterator[Resource]:
    """Yields everything in the tenant that the user can see, and the drivers, sources and releases that it uses."""
    used = {uid for model in (CloudCredential, NodeTemplate) for uid in _driver_uids(user, model, tenant)}
    yield from _exportable(user, NodeDriver).filter(builtin=False, pk__in=used)
    clusters = _exportable(user, Cluster).filter(tenant=tenant, provider_name=Cluster.ENGINE)
    wanted = list(clusters.values_list("rke_config__releaseSource", "kubernetes_version"))
    mirrors = ReleaseSource.objects.for_user(user).exclude(location="")
    yield from mirrors.filter(name__in={source for source, _ in wanted if source})
    minors = {minor_of(version) for _, version in wanted}
    yield from (added for added in KubernetesRelease.objects.for_user(user) if minor_of(added.version) in minors)
    yield tenant
    for model in DECLARATIVE_KINDS:
        if issubclass(model, TenantResource):
            yield from _exportable(user, model).filter(tenant=tenant)


def manifest(model: type[Resource], data: dict[str, Any]) -> dict[str, Any]:
    """Turns an object, as the API returns it, into a manifest."""
    written = _writable_fields(shared_serializer(model), data)
    written["metadata"] = {key: value for key, value in written["metadata"].items() if value}
    return written


def compared(model: type[Resource], data: dict[str, Any]) -> dict[str, Any]:
    """Returns the part of an object that a diff shows."""
    return _without_unset(manifest(model, data))


def diff(model: type[Resource], before: dict[str, Any] | None, after: dict[str, Any]) -> list[str]:
    """Returns the lines of a unified diff, without its header."""
    old = yaml.dump(compared(model, before)) if before else ""
    new = yaml.dump(compared(model, after))
    return list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[3:]


def _without_unset(fields: dict[str, Any]) -> dict[str, Any]:
    """Drops unset fields. It leaves maps such as labels alone, since an empty value means something there."""
    present = {key: value for key, value in fields.items() if value not in (None, "", [], {})}
    nested = [key for key in ("spec", "customConfig", "bastion", "template") if isinstance(present.get(key), dict)]
    return present | {key: _without_unset(present[key]) for key in nested}


def _exportable(user: User, model: type[Resource]) -> Any:
    rows: Any = model.objects.for_user(user).for_display().filter(deleted_at=None)
    if model.parent_field:
        rows = rows.filter(**{f"{model.parent_field}__deleted_at": None})
        rows = rows.order_by(f"{model.parent_field}__name", "name")
    return rows.filter(pool=None, imported=False) if model is Node else rows


def _driver_uids(user: User, model: type[Resource], tenant: Tenant) -> Any:
    return _exportable(user, model).filter(tenant=tenant).values_list("driver", flat=True)


def _document(obj: Resource, serializer: ResourceSerializer) -> str:
    data = manifest(type(obj), serializer.writable(obj))
    secrets = ", ".join(_secret_paths(obj, data))
    comments = f"# Secrets left out: {secrets}\n" if secrets else ""
    if isinstance(obj, Cluster) and obj.template and obj.template_revision != obj.template.latest_revision:
        # Another console would make it from the latest revision, with other pools, or refuse its variables.
        del data["spec"]["template"]
        revision = f"revision {obj.template_revision} of {obj.template}"
        comments += f"# Left out: spec.template, since {revision} is not the latest\n"
    return comments + yaml.dump(data)


def _writable_fields(part: StrictSerializer, data: dict[str, Any]) -> dict[str, Any]:
    writable = {}
    for key, value in data.items():
        field = part.fields[key]
        if not field.read_only and key not in TRANSIENT_FIELDS:
            writable[key] = _writable_fields(field, value) if isinstance(field, StrictSerializer) else value
    return writable


def _secret_paths(obj: Any, data: dict[str, Any]) -> Iterator[str]:
    hosted = next((f"spec.{key}" for key in data["spec"] if key.endswith("Config")), "")
    packed = {"secret_config": "spec.config", "host_secrets": "spec.customConfig", "hosted_secrets": hosted}
    packed["engine_secrets"] = "spec.engineEnv"
    for column in obj.spec_fields:
        value = getattr(obj, column) if isinstance(obj._meta.get_field(column), SecretField) else None
        if not value:
            continue
        if column in packed:
            yield from _leaf_paths(packed[column], unpack(value))
        elif column == "manifest":  # it is exported, except for the Secrets in it
            if data["spec"]["manifest"] != value:
                yield "spec.manifest"
        elif column == "service_files":
            for service, files in unpack(value).items():
                yield from _leaf_paths(f"spec.rkeConfig.services.{service}.files", files)
        elif column == "registry_passwords":
            yield from (f"spec.rkeConfig.privateRegistries.{number}.password" for number in range(len(unpack(value))))
        else:
            yield next(path for path, field in shared_serializer(obj._meta.model).leaves() if field.source == column)
    if isinstance(obj, User) and obj.has_usable_password():
        yield "spec.password"


def _leaf_paths(path: str, secrets: dict[str, Any]) -> Iterator[str]:
    for key, value in secrets.items():
        name = f"{path}.{key if key.isprintable() else ascii(key)}"
        yield from _leaf_paths(name, value) if isinstance(value, dict) else [name]
