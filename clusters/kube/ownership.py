"""Changes and removes only those objects in a cluster that Moorage created."""

from typing import Any

from lightkube import ApiError

from .client import FIELD_MANAGER, Api, status_code
from .errors import NotOurs

LABEL = "app.kubernetes.io/managed-by"
VALUE = "moorage"
#: No object has this resourceVersion. An apply that states it can create an object, but never change one.
ONLY_IF_NEW = "1"
MAX_TRIES = 3


def is_ours(obj: Any) -> bool:
    """Moorage 0.1.0 set no label, so an object without one is recognised by its field manager."""
    if manager := (obj.metadata.labels or {}).get(LABEL):
        return bool(manager == VALUE)
    return any(entry.manager == FIELD_MANAGER for entry in obj.metadata.managedFields or ())


async def apply(api: Api, *objects: Any) -> None:
    """Creates or updates each object, with Moorage's label. Raises NotOurs if a name is taken by another's object."""
    for obj in objects:
        obj.metadata.labels = {**(obj.metadata.labels or {}), LABEL: VALUE}
        await _apply_one(api, obj)


async def delete(api: Api, resource: Any, name: str, namespace: str | None = None) -> None:
    """Deletes the object only if it is Moorage's."""
    existing = await api.find(resource, name, namespace)
    if existing and is_ours(existing):
        await api.remove(existing)


def describe(obj: Any) -> str:
    """Names an object for a message, as in "Pod default/web"."""
    prefix = f"{obj.metadata.namespace}/" if obj.metadata.namespace else ""
    return f"{type(obj).__name__} {prefix}{obj.metadata.name}"


async def _apply_one(api: Api, obj: Any, tries: int = MAX_TRIES) -> None:
    existing = await api.find(type(obj), obj.metadata.name, obj.metadata.namespace)
    if existing and not is_ours(existing):
        raise NotOurs(
            f"The {describe(obj)} was not made by Moorage, and is left alone. "
            f"Delete it, or hand it over with the label {LABEL}={VALUE}."
        )
    # The write fails if the object was created or replaced since it was read.
    obj.metadata.uid = existing.metadata.uid if existing else None
    obj.metadata.resourceVersion = None if existing else ONLY_IF_NEW
    try:
        await api.apply(obj, force=True)
    except ApiError as error:
        lost_race = status_code(error) == 409 or (status_code(error) == 422 and "metadata.uid" in str(error))
        if not lost_race or tries == 1:
            raise
        await _apply_one(api, obj, tries - 1)
