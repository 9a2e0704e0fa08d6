"""Keeps other sites from opening a websocket with the user's cookie."""

from typing import Any
from urllib.parse import urlsplit

from channels.security.websocket import AllowedHostsOriginValidator, WebsocketDenier
from django.conf import settings

from console.core.net.relaying import Receive, Scope, Send


def own_pages_only(application: Any) -> Any:
    """Channels compares only host names, but a cookie is also sent from another port, as from a pod's node port."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        origin, host = (dict(scope["headers"]).get(name, b"").decode("latin-1") for name in (b"origin", b"host"))
        is_own = origin in settings.CSRF_TRUSTED_ORIGINS or urlsplit(origin).netloc == host
        await (application if is_own else WebsocketDenier.as_asgi())(scope, receive, send)

    return AllowedHostsOriginValidator(guarded)
