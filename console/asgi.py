import os
from typing import Any

from django.core.asgi import get_asgi_application

from console.core.http.body_limit import limited

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
pages = limited(get_asgi_application())

# These import models, so they come after Django is set up.
from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402
from channels.sessions import SessionMiddlewareStack  # noqa: E402
from django.urls import path  # noqa: E402

from clusters.kubectl import gateway as kubectl  # noqa: E402
from clusters.registry import TOKEN_PATH  # noqa: E402
from console.core.live.consumer import PageConsumer  # noqa: E402
from console.core.live.origins import own_pages_only  # noqa: E402
from console.site.workloads.routes import socket_routes  # noqa: E402
from tenancy.registry import gateway  # noqa: E402


async def http(scope: Any, receive: Any, send: Any) -> None:
    handler = next((each.serve for each in (kubectl, gateway) if each.takes(scope)), pages)
    await handler(scope, receive, send)


async def websocket(scope: Any, receive: Any, send: Any) -> None:
    await (kubectl.serve if kubectl.takes(scope) else page_sockets)(scope, receive, send)


async def registry_only(scope: Any, receive: Any, send: Any) -> None:
    """What local hosts, and so their pods, find at their bridge's address."""
    if scope["type"] != "http":
        await send({"type": "websocket.close"})
    elif gateway.takes(scope):
        await gateway.serve(scope, receive, send)
    elif scope["path"] == TOKEN_PATH:
        # That address is none of the console's own names, which are all that Django takes.
        headers = [(name, b"localhost" if name == b"host" else value) for name, value in scope["headers"]]
        await pages(scope | {"headers": headers}, receive, send)
    else:
        await gateway.refuse(send, 404, "UNSUPPORTED", "Only the registry is served at this address.")


page_sockets = own_pages_only(
    SessionMiddlewareStack(URLRouter([path("live/", PageConsumer.as_asgi()), *socket_routes()]))
)
application = ProtocolTypeRouter({"http": http, "websocket": websocket})
