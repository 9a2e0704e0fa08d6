"""Sends users' requests and websockets to API servers, over connections that stay open between requests."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress

import httpx2 as httpx
from httpx2.websockets import AsyncWebSocketSession, HTTPXWSException, WebSocketDisconnect
from wsproto.utilities import ProtocolError

from clusters.kube import pods
from clusters.kube.client import ERRORS, Api, explain, status_code
from console.core.net.relaying import Headers, Receive, Send, race

from . import binding
from .rights import Acting, Refused

IDLE_SECONDS = 60
#: Open requests for one user, in one web process.
MAX_OPEN_REQUESTS = 250
MAX_MESSAGE_BYTES = 1 << 20
MAX_QUEUED_MESSAGES = 16
#: The errors with which a websocket to an API server can end.
SOCKET_ERRORS = (HTTPXWSException, ProtocolError, OSError)


class _SharedClient:
    """A cluster's client, which all users share. It closes itself when it is idle."""

    def __init__(self, key: object, acting: Acting) -> None:
        self.api = Api(acting.connection)
        self.users = 0
        #: By group: until then, its binding is assumed to exist.
        self.bound_until: dict[str, float] = {}
        self.closer = asyncio.create_task(self._close_when_idle(key))

    async def _close_when_idle(self, key: object) -> None:
        try:
            await asyncio.sleep(IDLE_SECONDS)
            while self.users:
                await asyncio.sleep(IDLE_SECONDS)
        finally:
            del _clients[key]
            await self.api.close()


_clients: dict[object, _SharedClient] = {}
_open_requests: Counter[object] = Counter()


@asynccontextmanager
async def call(
    acting: Acting, method: str, target: bytes, headers: Headers, body: AsyncIterator[bytes] | bytes | None = None
) -> AsyncIterator[httpx.Response]:
    """Yields the API server's response, unread. Raises Refused if there is none."""
    with _borrow_client(acting) as client:
        try:
            for group in acting.identity.groups:
                if client.bound_until.get(group, 0) < time.monotonic():
                    await binding.ensure(client.api, acting.cluster, group)
                    client.bound_until[group] = time.monotonic() + IDLE_SECONDS
            response = await client.api.forward(method, target, [*headers, *acting.identity.headers], body)
            # A 401 is about the console's credential and not the caller's, unless it comes from a proxied pod.
            if response.status_code == 401 and b"/proxy" not in target:
                await response.aclose()
                response.raise_for_status()
        except ERRORS as error:
            _, message = explain(error, acting.connection)
            if status_code(error) == 403:
                message += " It must be allowed to impersonate."
            raise Refused(502, message) from error
        try:
            yield response
        finally:
            await response.aclose()


@asynccontextmanager
async def open_websocket(
    acting: Acting, target: bytes, protocols: Sequence[str], headers: Headers
) -> AsyncIterator[AsyncWebSocketSession]:
    """Opens a websocket to the API server. Raises Refused, with the server's message if it gives one."""
    async with call(acting, "GET", target, [*headers, *pods.handshake(protocols)]) as response:
        if response.status_code != 101:
            raise await read_refusal(response)
        session = AsyncWebSocketSession(
            response.extensions["network_stream"],
            response=response,
            max_message_size_bytes=MAX_MESSAGE_BYTES,
            queue_size=MAX_QUEUED_MESSAGES,
            keepalive_ping_timeout_seconds=None,  # a pong waits behind the messages that a slow caller has not read
        )
        try:
            async with session:
                yield session
        except* SOCKET_ERRORS:
            pass


async def relay_websocket(upstream: AsyncWebSocketSession, receive: Receive, send: Send) -> int:
    """Relays messages both ways until one end closes. Returns the close code for the caller's socket."""
    return await race(_copy_to_caller(upstream, send), _copy_to_server(receive, upstream))


async def read_refusal(response: httpx.Response) -> Refused:
    message = f"The API server answered {response.status_code}."
    with suppress(*ERRORS, LookupError, TypeError):
        await response.aread()
        message = str(response.json()["message"])[:2000]
    return Refused(response.status_code if response.is_error else 502, message)


async def _copy_to_caller(upstream: AsyncWebSocketSession, send: Send) -> int:
    try:
        while True:
            data = getattr(await upstream.receive(), "data", b"")
            if isinstance(data, str):
                await send({"type": "websocket.send", "text": data})
            else:
                await send({"type": "websocket.send", "bytes": bytes(data)})
    except WebSocketDisconnect:
        return 1000


async def _copy_to_server(receive: Receive, upstream: AsyncWebSocketSession) -> int:
    while (message := await receive())["type"] == "websocket.receive":
        try:
            if message.get("text"):
                await upstream.send_text(message["text"])
            else:
                await upstream.send_bytes(message.get("bytes") or b"")
        except SOCKET_ERRORS:
            continue  # the API server's last messages, such as an exit code, must still reach the caller
    return 1000


@contextmanager
def _borrow_client(acting: Acting) -> Iterator[_SharedClient]:
    if _open_requests[acting.user.pk] >= MAX_OPEN_REQUESTS:
        raise Refused(429, f"You have {MAX_OPEN_REQUESTS} requests to clusters open already.")
    key = (asyncio.get_running_loop(), acting.cluster.pk, acting.cluster.connection_digest)
    client = _clients[key] = _clients.get(key) or _SharedClient(key, acting)
    client.users += 1
    _open_requests[acting.user.pk] += 1
    try:
        yield client
    finally:
        client.users -= 1
        _open_requests[acting.user.pk] -= 1
