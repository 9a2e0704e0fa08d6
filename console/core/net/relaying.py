"""Helpers for the ASGI handlers that proxy requests. These bypass Django, so that bodies can stream."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine
from typing import Any, TypeVar

import httpx2 as httpx

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]
T = TypeVar("T")

#: A caller that stalls for this long is dropped, since its request may hold a lock or a connection.
IDLE_SECONDS = 60


class ClientGone(Exception):
    """The caller disconnected or stalled while sending its body."""


def bearer_token(scope: Scope) -> str:
    scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").decode("latin-1").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def client_address(scope: Scope) -> str:
    return str(scope["client"][0]) if scope.get("client") else ""


def filter_headers(headers: Headers, names: Collection[bytes]) -> Headers:
    return [(name.lower(), value) for name, value in headers if name.lower() in names]


def request_target(path: bytes, query: bytes) -> bytes:
    return path + b"?" + query if query else path


def request_body(scope: Scope, receive: Receive) -> tuple[AsyncIterator[bytes] | None, Headers]:
    """Returns the request's body if it has one, and its Content-Length header if the length is known."""
    if filter_headers(scope["headers"], [b"transfer-encoding"]):
        return _read_body(receive), []
    length = filter_headers(scope["headers"], [b"content-length"])
    return _read_body(receive) if length else None, length


async def send_json(send: Send, status: int, content: object, *, to_handshake: bool = False) -> None:
    """With `to_handshake`, the response rejects a websocket's handshake."""
    body = json.dumps(content).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    kind = "websocket.http" if to_handshake else "http"
    await send({"type": f"{kind}.response.start", "status": status, "headers": headers})
    await send({"type": f"{kind}.response.body", "body": body})


async def send_response(response: httpx.Response, headers: Headers, receive: Receive, send: Send) -> None:
    """Streams a response until it ends or the caller leaves. A truncated one raises, so it never looks complete."""

    async def copy() -> None:
        async for chunk in response.aiter_raw():
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    async def wait_for_disconnect() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    try:
        await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
        await race(copy(), wait_for_disconnect())
    finally:
        await response.aclose()


async def race(*coroutines: Coroutine[Any, Any, T]) -> T:
    """Returns the result of the first to finish, once the others have been cancelled and have cleaned up."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _read_body(receive: Receive) -> AsyncIterator[bytes]:
    while True:
        try:
            async with asyncio.timeout(IDLE_SECONDS):
                message = await receive()
        except TimeoutError:
            raise ClientGone from None
        if message["type"] == "http.disconnect":
            raise ClientGone
        yield message["body"]
        if not message.get("more_body"):
            return
