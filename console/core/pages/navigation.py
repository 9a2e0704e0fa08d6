from typing import Any

from django.http import HttpRequest

from .. import kinds


def navigation(request: HttpRequest) -> dict[str, Any]:
    def entries() -> list[dict[str, Any]]:
        user = request.user
        listed = [kind for kind in kinds.by_plural().values() if kind.menu]
        return [
            {
                "section": kind.menu[0],
                "title": kind.title,
                "icon": kind.icon,
                "url": f"/{kind.plural}/",
                "active": request.path.startswith(f"/{kind.plural}/"),
            }
            for kind in sorted(listed, key=lambda kind: kind.menu[1] if kind.menu else 0)
            if kind.menu and (kind.model.may_be_created_by(user) or kind.model.objects.for_user(user).exists())  # type: ignore[arg-type]
        ]

    return {"navigation": entries}  # templates call it, so a fragment never pays for it
