"""What the handlers share that pass requests on below Django, where bodies stream."""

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

# A caller who stalls would otherwise hold on to whatever the request holds.
IDLE_SECONDS = 60


class ClientGone(Exception):
    pass


def bearer(scope: Scope) -> str:
    scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").decode("latin-1").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def address(scope: Scope) -> str:
    return str(scope["client"][0]) if scope.get("client") else ""


def only(headers: Headers, names: Collection[bytes]) -> Headers:
    return [(name.lower(), value) for name, value in headers if name.lower() in names]


def target(path: bytes, query: bytes) -> bytes:
    return path + b"?" * bool(query) + query


def body_of(scope: Scope, receive: Receive) -> tuple[AsyncIterator[bytes] | None, Headers]:
    """The request's body if it has one, and the header that gives its length if that is known."""
    if only(scope["headers"], [b"transfer-encoding"]):
        return _body(receive), []
    length = only(scope["headers"], [b"content-length"])
    return _body(receive) if length else None, length


async def send_json(send: Send, status: int, content: object, *, to_handshake: bool = False) -> None:
    body = json.dumps(content).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    kind = "websocket.http" if to_handshake else "http"
    await send({"type": f"{kind}.response.start", "status": status, "headers": headers})
    await send({"type": f"{kind}.response.body", "body": body})


async def send_answer(answer: httpx.Response, headers: Headers, receive: Receive, send: Send) -> None:
    """Until it ends or the caller leaves. One that breaks off raises, so that the caller never takes it for whole."""

    async def copy() -> None:
        async for chunk in answer.aiter_raw():
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})

    async def until_gone() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    try:
        await send({"type": "http.response.start", "status": answer.status_code, "headers": headers})
        await first_of(copy(), until_gone())
    finally:
        await answer.aclose()


async def first_of(*rivals: Coroutine[Any, Any, T]) -> T:
    """The outcome of the first to end. The others are cancelled, and have cleaned up."""
    tasks = [asyncio.create_task(each) for each in rivals]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _body(receive: Receive) -> AsyncIterator[bytes]:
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
