"""What proxies in front of the console may say about a request, and who else may use the plain port."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from console.environment import Environment

LOOPBACK = ["127.0.0.1", "::1"]
#: They take and give no secret, and their clients may not trust the console's certificate yet.
OPEN_PATHS = ("/healthz", "/readyz", "/ca.crt")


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


class OnlyRedirects:
    """The plain port where other machines can reach it. It serves proxies, and sends everyone else to TLS."""

    def __init__(self, application: BehindProxies, environment: Environment) -> None:
        self.application = application
        self.destination = environment.url if environment.url.startswith("https:") else environment.tls.url

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        peer = scope["client"][0] if scope.get("client") else ""
        ended_tls = dict(scope["headers"]).get(b"x-forwarded-proto") in (b"https", b"wss")
        is_proxy = peer in self.application.named.trusted_hosts or (ended_tls and peer in LOOPBACK)
        if is_proxy or (scope["type"] == "http" and scope["path"] in OPEN_PATHS):
            await self.application(scope, receive, send)
        elif scope["type"] != "http":
            await send({"type": "websocket.close"})
        elif ended_tls or not self.destination:  # a redirect would come back here
            await _answer(
                send, 403, f"Plain HTTP is only for a proxy. If {peer} is one, add it to MOORAGE_TRUSTED_PROXIES."
            )
        else:
            target = scope["raw_path"] if scope["raw_path"].startswith(b"/") else b"/"
            if scope["query_string"]:
                target += b"?" + scope["query_string"]
            location = self.destination + quote(target, safe="/%?=&:@+,;")
            await _answer(send, 307, f"Use {self.destination}", (b"location", location.encode()))


async def _answer(send: Any, status: int, text: str, *headers: tuple[bytes, bytes]) -> None:
    common = [(b"content-type", b"text/plain; charset=utf-8"), (b"connection", b"close")]
    await send({"type": "http.response.start", "status": status, "headers": [*common, *headers]})
    await send({"type": "http.response.body", "body": f"{text}\n".encode()})
