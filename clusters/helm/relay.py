"""A door to an API server, on loopback and behind a secret path, for as long as one program needs it.

So that program gets the address check, bastions and failover, and is never redirected.
"""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import uvicorn

from clusters.kube.client import ERRORS, Api
from console.core.net import relaying

ASKED = (b"accept", b"content-type", b"user-agent")
ANSWERED = (b"content-type", b"retry-after", b"warning")


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield


@asynccontextmanager
async def opened(api: Api) -> AsyncIterator[str]:
    """Gives the door's URL."""
    prefix = f"/{secrets.token_hex(24)}".encode()

    async def application(scope: Any, receive: Any, send: Any) -> None:
        if not secrets.compare_digest(scope["raw_path"][: len(prefix) + 1], prefix + b"/"):
            return await relaying.send_json(send, 404, {})
        body, length = relaying.body_of(scope, receive)
        target = relaying.target(scope["raw_path"][len(prefix) :], scope["query_string"])
        with suppress(relaying.ClientGone):
            try:
                answer = await api.pass_on(
                    scope["method"], target, relaying.only(scope["headers"], ASKED) + length, body
                )
            except ERRORS:
                return await relaying.send_json(send, 502, {})
            with suppress(*ERRORS):
                await relaying.send_answer(answer, relaying.only(answer.headers.raw, ANSWERED), receive, send)

    options: dict[str, Any] = {"lifespan": "off", "log_config": None, "access_log": False, "ws": "none"}
    server = _Server(uvicorn.Config(application, timeout_graceful_shutdown=2, **options))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        url = f"http://127.0.0.1:{listening.getsockname()[1]}{prefix.decode()}"
        serving = asyncio.create_task(server.serve([listening]))
        try:
            yield url
        finally:
            server.should_exit = True
            await serving
