"""Which client a request came from, when proxies stand in front of the console."""

from collections.abc import Iterable
from typing import Any

from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

LOOPBACK = ["127.0.0.1", "::1"]


class BehindProxies:
    """Only a proxy that the operator named may say who the client is. Loopback may also say that it ended TLS.

    Loopback is not trusted further, since a tunnel or a TCP proxy there passes on whatever its client wrote.
    """

    def __init__(self, application: Any, trusted: Iterable[object]) -> None:
        self.named = ProxyHeadersMiddleware(application, [str(network) for network in trusted])
        self.others = ProxyHeadersMiddleware(application, LOOPBACK)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope.get("client") and scope["client"][0] in self.named.trusted_hosts:
            await self.named(scope, receive, send)
        else:
            scope["headers"] = [header for header in scope["headers"] if header[0] != b"x-forwarded-for"]
            await self.others(scope, receive, send)
