"""The ASGI application: routes each connection to the kubectl proxy, the registry gateway, or Django."""

import os
from typing import Any

from django.core.asgi import get_asgi_application

from console.core.http.body_limit import limited

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
django_application = get_asgi_application()

# These import models, so they come after Django is set up.
from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402
from channels.sessions import SessionMiddlewareStack  # noqa: E402
from django.urls import path  # noqa: E402

from clusters.kubectl import gateway as kubectl_gateway  # noqa: E402
from clusters.registry import TOKEN_PATH  # noqa: E402
from console.core.live.access import own_pages_only  # noqa: E402
from console.core.live.consumer import PageConsumer  # noqa: E402
from console.core.watch.stream import with_watches  # noqa: E402
from console.site.hosts import sockets as hosts  # noqa: E402
from console.site.workloads.routes import socket_routes  # noqa: E402
from tenancy.registry import gateway as registry_gateway  # noqa: E402

pages = limited(with_watches(django_application))


async def http(scope: Any, receive: Any, send: Any) -> None:
    if kubectl_gateway.handles(scope):
        await kubectl_gateway.serve(scope, receive, send)
    elif registry_gateway.handles(scope):
        await registry_gateway.serve(scope, receive, send)
    else:
        await pages(scope, receive, send)


async def websocket(scope: Any, receive: Any, send: Any) -> None:
    handler = kubectl_gateway.serve if kubectl_gateway.handles(scope) else page_sockets
    await handler(scope, receive, send)


async def registry_only(scope: Any, receive: Any, send: Any) -> None:
    """Serve only the registry and its token service, for local hosts and their pods at the bridge's address."""
    if scope["type"] != "http":
        await send({"type": "websocket.close"})
    elif registry_gateway.handles(scope):
        await registry_gateway.serve(scope, receive, send)
    elif scope["path"] == TOKEN_PATH:
        # The bridge's address is not in ALLOWED_HOSTS.
        headers = [(name, b"localhost" if name == b"host" else value) for name, value in scope["headers"]]
        await pages(scope | {"headers": headers}, receive, send)
    else:
        await registry_gateway.refuse(send, 404, "UNSUPPORTED", "Only the registry is served at this address.")


page_sockets = own_pages_only(
    SessionMiddlewareStack(URLRouter([path("live/", PageConsumer.as_asgi()), *socket_routes(), *hosts.routes()]))
)
application = ProtocolTypeRouter({"http": http, "websocket": websocket})
