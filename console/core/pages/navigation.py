from typing import Any

from django.http import HttpRequest

from console.core import kinds


def navigation(request: HttpRequest) -> dict[str, Any]:
    def entries() -> list[dict[str, Any]]:
        user = request.user
        here = kinds.by_plural().get(request.path.split("/")[1])
        marked = here and (here.reached_through or here.plural)
        listed = [kind for kind in kinds.by_plural().values() if kind.menu]
        return [
            {
                "section": kind.menu[0],
                "title": kind.title,
                "icon": kind.icon,
                "url": f"/{kind.plural}/",
                "active": kind.plural == marked,
            }
            for kind in sorted(listed, key=lambda kind: kind.menu[1] if kind.menu else 0)
            if kind.menu and _is_of_use(kind, user)
        ]

    # Templates call the entries, so a fragment never pays for them. A page may name another tenant.
    return {"navigation": entries, "page_tenant": ""}


def _is_of_use(kind: kinds.Kind, user: Any) -> bool:
    may_start_one = kind.model.may_be_created_by(user) and (user.is_staff or not kind.model.parent_field)
    return may_start_one or kind.model.objects.for_user(user).exists()
