"""A door to an API server, on loopback and behind a secret path, for as long as one program needs it.

So that program gets the address check, bastions and failover, and is never redirected.
"""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import httpx2 as httpx
import uvicorn

from ..client import ERRORS, Api

ASKED = (b"accept", b"content-type", b"user-agent")
ANSWERED = (b"content-type", b"retry-after", b"warning")
# A watch is silent for long.
TIMEOUT = httpx.Timeout(20, connect=5, read=None)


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
            return await _refuse(send, 404)
        body = (message := await receive()).get("body", b"")
        while message.get("more_body"):
            body += (message := await receive()).get("body", b"")
        target = api.http.base_url.raw_path.rstrip(b"/") + scope["raw_path"][len(prefix) :]
        url = api.http.base_url.copy_with(raw_path=target + b"?" * bool(scope["query_string"]) + scope["query_string"])
        headers = [each for each in scope["headers"] if each[0] in ASKED]
        request = api.http.build_request(scope["method"], url, headers=headers, content=body, timeout=TIMEOUT)
        tasks = [asyncio.create_task(_forward(api, request, send)), asyncio.create_task(receive())]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)  # the second ends when the caller leaves
        finally:
            for task in tasks:
                task.cancel()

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


async def _forward(api: Api, request: httpx.Request, send: Any) -> None:
    try:
        answer = await api.http.send(request, stream=True)
    except ERRORS:
        return await _refuse(send, 502)
    try:
        headers = [(name, value) for name, value in answer.headers.raw if name.lower() in ANSWERED]
        await send({"type": "http.response.start", "status": answer.status_code, "headers": headers})
        with suppress(*ERRORS):
            async for chunk in answer.aiter_bytes():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})
    finally:
        await answer.aclose()


async def _refuse(send: Any, status: int) -> None:
    await send({"type": "http.response.start", "status": status})
    await send({"type": "http.response.body"})
