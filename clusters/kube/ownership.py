"""Changes and removes only those objects in a cluster that Moorage made."""

from typing import Any

from lightkube import ApiError

from .client import FIELD_MANAGER, Api, status_code
from .errors import NotOurs

LABEL, VALUE = "app.kubernetes.io/managed-by", "moorage"
#: No object has this resourceVersion. So an apply that states it can create, but never change what is there.
ONLY_IF_NEW = "1"
MAX_TRIES = 3


def is_ours(obj: Any) -> bool:
    """One with no label, as 0.1.0 made them, is known by the API server's record of who wrote it."""
    if manager := (obj.metadata.labels or {}).get(LABEL):
        return bool(manager == VALUE)
    return any(entry.manager == FIELD_MANAGER for entry in obj.metadata.managedFields or ())


async def apply(api: Api, *objects: Any) -> None:
    """Create or update each, with our label. Raises NotOurs at the first whose name somebody else's object has."""
    for obj in objects:
        obj.metadata.labels = {**(obj.metadata.labels or {}), LABEL: VALUE}
        await _apply_one(api, obj)


async def delete(api: Api, resource: Any, name: str, namespace: str | None = None) -> None:
    """Somebody else's object of that name stays."""
    if (found := await api.find(resource, name, namespace)) and is_ours(found):
        await api.remove(found)


def described(obj: Any) -> str:
    place = f"{obj.metadata.namespace}/" if obj.metadata.namespace else ""
    return f"{type(obj).__name__} {place}{obj.metadata.name}"


async def _apply_one(api: Api, obj: Any, tries: int = MAX_TRIES) -> None:
    found = await api.find(type(obj), obj.metadata.name, obj.metadata.namespace)
    if found and not is_ours(found):
        raise NotOurs(
            f"The {described(obj)} was not made by Moorage, and is left alone. "
            f"Delete it, or hand it over with the label {LABEL}={VALUE}."
        )
    # The write fails if the object was made or replaced since it was read.
    obj.metadata.uid = found.metadata.uid if found else None
    obj.metadata.resourceVersion = None if found else ONLY_IF_NEW
    try:
        await api.apply(obj, force=True)
    except ApiError as error:
        is_raced = status_code(error) == 409 or (status_code(error) == 422 and "metadata.uid" in str(error))
        if not is_raced or tries == 1:
            raise
        await _apply_one(api, obj, tries - 1)
