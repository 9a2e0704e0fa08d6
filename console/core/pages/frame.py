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


def tabs_of(obj: Resource, *, may_change: bool) -> dict[str, dict[str, str]]:
    """Return the tabs that a user can use, in the form of `Kind.tab_groups`."""
    kind = kinds.of(type(obj))
    titles = (
        {child.plural: child.title for child in kind.children} | dict(kind.tabs) | {"events": "Events", "yaml": "YAML"}
    )
    grouped = {word for members in kind.tab_groups.values() for word in members}
    singles = {title: {word: title} for word, title in titles.items() if word not in grouped}
    hidden = set(obj.hidden_tabs)
    if not may_change:
        hidden |= {word for word, view in kind.pages.items() if getattr(view, "needs_change", False)}
    groups = {"Overview": {"": "Overview"}} | kind.tab_groups | singles
    shown = {
        name: {word: title for word, title in members.items() if word not in hidden} for name, members in groups.items()
    }
    return {name: members for name, members in shown.items() if members}


def frame(user: User, obj: Resource, tab: str) -> dict[str, Any]:
    kind, may_change = kinds.of(type(obj)), obj.is_accessible_to(user, "change")
    groups = tabs_of(obj, may_change=may_change)
    siblings = next((members for members in groups.values() if tab in members and len(members) > 1), {})
    return {
        "object": obj,
        "frame": kind,
        "can_change": may_change and not frozen.reason(obj, "change"),
        "can_delete": not obj.is_permanent and obj.is_deletable_by(user),
        "can_edit": kind.is_editable and not frozen.reason(obj, "save"),
        "trail": trail(kind, obj.parent),
        "tabs": [
            {"title": name, "url": obj.url(next(iter(members))), "active": tab in members}
            for name, members in groups.items()
        ],
        "subtabs": [{"title": title, "url": obj.url(word), "active": word == tab} for word, title in siblings.items()],
    }


def topic(obj: Resource) -> str:
    return f"{obj.plural}:{obj.pk}"
