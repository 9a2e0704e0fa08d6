"""The annotations by which a later export finds the users and projects that an earlier one created."""

from typing import Any

from pydantic import BaseModel, ValidationError

from console.core.formats.yaml_reader import Item
from console.core.models import Resource

from .export import pairs, text

RANCHER_ID = "moorage.io/rancher-id"
LAST_APPLIED = "moorage.io/rancher-last-applied"
DESCRIPTION = "kubernetes.io/description"
BOOKKEEPING_DOMAINS = ("cattle.io", "kubernetes.io", "moorage.io")


class LastApplied(BaseModel):
    """What exports have said of a project or a cluster, beyond its spec."""

    cluster: str = ""
    #: The role that they gave to each user, and to each group.
    users: dict[str, str] = {}
    groups: dict[str, str] = {}
    #: What a namespace gets unless it says otherwise.
    namespace_quota: dict[str, str] = {}
    pod_security: str = ""

    @classmethod
    def of(cls, project: Resource | None) -> "LastApplied":
        try:
            return cls.model_validate_json(project.annotations.get(LAST_APPLIED, "{}") if project else "{}")
        except ValidationError:  # somebody has edited it
            return cls()


def own_metadata(item: Item, rancher_id: str, description: str) -> dict[str, Any]:
    """Returns the labels and annotations that people put on an object, and the mark."""
    metadata = {
        part: {key: text(value) for key, value in pairs(item, "metadata", part).items() if not _is_bookkeeping(key)}
        for part in ("labels", "annotations")
    }
    metadata["annotations"][RANCHER_ID] = rancher_id
    if description:
        metadata["annotations"][DESCRIPTION] = description
    return metadata


def merged_metadata(metadata: dict[str, Any], current: Resource | None) -> dict[str, Any]:
    """Keeps the labels and annotations that were added here."""
    stored = {"labels": current.labels, "annotations": current.annotations} if current else {}
    return metadata | {part: stored.get(part, {}) | metadata[part] for part in ("labels", "annotations")}


def _is_bookkeeping(key: str) -> bool:
    domain = f".{key.rpartition('/')[0]}"
    return domain != ".app.kubernetes.io" and domain.endswith(tuple(f".{each}" for each in BOOKKEEPING_DOMAINS))
