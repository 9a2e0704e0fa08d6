"""A temporary proxy through which helm reaches an API server. It listens on loopback, under a secret path.

Through it, helm gets the console's address check, bastions and failover, and is never redirected.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import uvicorn

from clusters.kube.client import ERRORS, Api
from console.core.net import relaying
from console.environment import listen

REQUEST_HEADERS = (b"accept", b"content-type", b"user-agent")
RESPONSE_HEADERS = (b"content-type", b"retry-after", b"warning")


class _Server(uvicorn.Server):
    """Leaves the process's signal handlers alone."""

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


@asynccontextmanager
async def serving(api: Api) -> AsyncIterator[str]:
    """Runs the proxy for the length of the block, and yields its URL."""
    prefix = f"/{secrets.token_hex(24)}".encode()

    async def application(scope: Any, receive: Any, send: Any) -> None:
        if not secrets.compare_digest(scope["raw_path"][: len(prefix) + 1], prefix + b"/"):
            return await relaying.send_json(send, 404, {})
        body, length = relaying.request_body(scope, receive)
        target = relaying.request_target(scope["raw_path"][len(prefix) :], scope["query_string"])
        headers = relaying.filter_headers(scope["headers"], REQUEST_HEADERS) + length
        with suppress(relaying.ClientGone):
            try:
                response = await api.forward(scope["method"], target, headers, body)
            except ERRORS:
                return await relaying.send_json(send, 502, {})
            headers = relaying.filter_headers(response.headers.raw, RESPONSE_HEADERS)
            with suppress(*ERRORS):
                await relaying.send_response(response, headers, receive, send)

    options: dict[str, Any] = {"lifespan": "off", "log_config": None, "access_log": False, "ws": "none"}
    server = _Server(uvicorn.Config(application, timeout_graceful_shutdown=2, **options))
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}{prefix.decode()}"
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield url
        finally:
            server.should_exit = True
            await serving
