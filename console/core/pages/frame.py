"""The frame around every object: breadcrumb, state, actions and tabs."""

from typing import Any

from console.core import kinds
from console.core.models import Resource, User
from console.core.resource import frozen


def trail(kind: kinds.Kind, parent: Resource | None, obj: Resource | None = None) -> list[tuple[str, str]]:
    """Return the breadcrumbs, as (title, URL), down to a kind's list or to one of its objects."""
    if parent:
        crumbs = [*trail(kinds.of(type(parent)), None, parent), (kind.title, parent.url(kind.plural))]
    else:
        crumbs = [(kind.title, f"/{kind.plural}/")]
    return [*crumbs, (obj.name, obj.url())] if obj else crumbs


def frame(user: User, obj: Resource, tab: str) -> dict[str, Any]:
    kind = kinds.of(type(obj))
    tabs = [
        ("", "Overview"),
        *((child.plural, child.title) for child in kind.children),
        *kind.tabs,
        ("events", "Events"),
        ("yaml", "YAML"),
    ]
    tabs.sort(key=lambda entry: entry[0] not in ("", kind.leading_tab))
    return {
        "object": obj,
        "frame": kind,
        "can_change": obj.is_accessible_to(user, "change") and not frozen.reason(obj, "change"),
        "can_delete": not obj.is_permanent and obj.is_deletable_by(user),
        "can_edit": kind.is_editable and not frozen.reason(obj, "save"),
        "trail": trail(kind, obj.parent),
        "tabs": [
            {"title": title, "url": obj.url(path), "active": path == tab}
            for path, title in tabs
            if path not in obj.hidden_tabs
        ],
    }


def topic(obj: Resource) -> str:
    return f"{obj.plural}:{obj.pk}"
