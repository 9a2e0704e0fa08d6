"""The context processor for the sidebar."""

from typing import Any

from django.http import HttpRequest

from console.core import kinds


def navigation(request: HttpRequest) -> dict[str, Any]:
    def entries() -> list[dict[str, Any]]:
        user = request.user
        current = kinds.by_plural().get(request.path.split("/")[1])
        active = current and (current.reached_through or current.plural)
        listed = [kind for kind in kinds.by_plural().values() if kind.menu]
        return [
            {
                "section": kind.menu[0],
                "title": kind.title,
                "icon": kind.icon,
                "url": f"/{kind.plural}/",
                "active": kind.plural == active,
            }
            for kind in sorted(listed, key=lambda kind: kind.menu[1] if kind.menu else 0)
            if kind.menu and _is_relevant(kind, user)
        ]

    # Templates call `entries` lazily, so a fragment never runs its queries. A page may override `page_tenant`.
    return {"navigation": entries, "page_tenant": ""}


def _is_relevant(kind: kinds.Kind, user: Any) -> bool:
    may_create = kind.model.may_be_created_by(user) and (user.is_staff or not kind.model.parent_field)
    return may_create or kind.model.objects.for_user(user).exists()
