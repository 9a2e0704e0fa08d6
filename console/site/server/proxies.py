"""ASGI middleware that decides whose X-Forwarded headers to trust, and who may use the plain HTTP port."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from console.environment import Environment

LOOPBACK = ["127.0.0.1", "::1"]
#: These work over plain HTTP. They carry no secret, and their clients may not trust the console's certificate yet.
OPEN_PATHS = ("/healthz", "/readyz", "/ca.crt")


class BehindProxies:
    """Accepts X-Forwarded-For only from trusted proxies, and X-Forwarded-Proto from loopback too.

    Loopback is not trusted further, since a tunnel or TCP proxy there passes on whatever headers its client sent.
    """

    def __init__(self, application: Any, trusted: Iterable[object]) -> None:
        self.from_trusted = ProxyHeadersMiddleware(application, [str(network) for network in trusted])
        self.from_others = ProxyHeadersMiddleware(application, LOOPBACK)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope.get("client") and scope["client"][0] in self.from_trusted.trusted_hosts:
            await self.from_trusted(scope, receive, send)
        else:
            scope["headers"] = [header for header in scope["headers"] if header[0] != b"x-forwarded-for"]
            await self.from_others(scope, receive, send)


class RedirectToTls:
    """Guards a plain port that other machines can reach. It serves proxies, and redirects everyone else to TLS."""

    def __init__(self, application: BehindProxies, environment: Environment) -> None:
        self.application = application
        self.destination = environment.url if environment.url.startswith("https:") else environment.tls.url

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        peer = scope["client"][0] if scope.get("client") else ""
        ended_tls = dict(scope["headers"]).get(b"x-forwarded-proto") in (b"https", b"wss")
        is_proxy = peer in self.application.from_trusted.trusted_hosts or (ended_tls and peer in LOOPBACK)
        if is_proxy or (scope["type"] == "http" and scope["path"] in OPEN_PATHS):
            await self.application(scope, receive, send)
        elif scope["type"] != "http":
            await send({"type": "websocket.close"})
        elif ended_tls or not self.destination:  # a redirect would come back here
            advice = f"Plain HTTP is only for a proxy. If {peer} is one, add it to MOORAGE_TRUSTED_PROXIES."
            await _respond(send, 403, advice)
        else:
            target = scope["raw_path"] if scope["raw_path"].startswith(b"/") else b"/"
            if scope["query_string"]:
                target += b"?" + scope["query_string"]
            location = self.destination + quote(target, safe="/%?=&:@+,;")
            await _respond(send, 307, f"Use {self.destination}", (b"location", location.encode()))


async def _respond(send: Any, status: int, text: str, *headers: tuple[bytes, bytes]) -> None:
    common = [(b"content-type", b"text/plain; charset=utf-8"), (b"connection", b"close")]
    await send({"type": "http.response.start", "status": status, "headers": [*common, *headers]})
    await send({"type": "http.response.body", "body": f"{text}\n".encode()})
