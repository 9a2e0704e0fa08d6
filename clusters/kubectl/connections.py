"""Connections to API servers, kept open between people's requests."""

import asyncio
import base64
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress

import httpx2 as httpx
from httpx2.websockets import AsyncWebSocketSession, HTTPXWSException, WebSocketDisconnect
from wsproto.utilities import ProtocolError

from clusters.kube.client import ERRORS, Api, explain, status_code
from console.core.net.relaying import Headers, Receive, Send, first_of

from . import binding
from .rights import Acting, Refused

IDLE_SECONDS = 60
#: For one person, in one web process.
MAX_OPEN = 250
MAX_MESSAGE_BYTES, MAX_QUEUED = 1 << 20, 16
#: How a websocket to an API server ends.
SOCKET_ENDS = (HTTPXWSException, ProtocolError, OSError)


class _Line:
    def __init__(self, key: object, acting: Acting) -> None:
        self.api, self.users, self.bound_until = Api(acting.connection), 0, 0.0
        self.closer = asyncio.create_task(self._close_when_idle(key))

    async def _close_when_idle(self, key: object) -> None:
        try:
            await asyncio.sleep(IDLE_SECONDS)
            while self.users:
                await asyncio.sleep(IDLE_SECONDS)
        finally:
            del _lines[key]
            await self.api.close()


_lines: dict[object, _Line] = {}
_open: Counter[object] = Counter()


@asynccontextmanager
async def call(
    acting: Acting, method: str, target: bytes, headers: Headers, body: AsyncIterator[bytes] | bytes | None = None
) -> AsyncIterator[httpx.Response]:
    """The answer, unread. Raises Refused if there is none."""
    with _borrowed(acting) as line:
        try:
            if acting.administers and acting.identity.name and line.bound_until < time.monotonic():
                await binding.ensure(line.api, acting)
                line.bound_until = time.monotonic() + IDLE_SECONDS
            answer = await line.api.pass_on(method, target, [*headers, *acting.identity.headers], body)
            # That is about the console's credential and not the caller's, unless a pod says it.
            if answer.status_code == 401 and b"/proxy" not in target:
                await answer.aclose()
                answer.raise_for_status()
        except ERRORS as error:
            need = " It must be allowed to impersonate." * (status_code(error) == 403)
            raise Refused(502, explain(error, acting.connection)[1] + need) from error
        try:
            yield answer
        finally:
            await answer.aclose()


@asynccontextmanager
async def socket(
    acting: Acting, target: bytes, protocols: Sequence[str], headers: Headers
) -> AsyncIterator[AsyncWebSocketSession]:
    """Raises Refused, in the API server's words if it has any."""
    handshake = {
        b"connection": b"Upgrade",
        b"upgrade": b"websocket",
        b"sec-websocket-version": b"13",
        b"sec-websocket-key": base64.b64encode(secrets.token_bytes(16)),
        **({b"sec-websocket-protocol": ", ".join(protocols).encode()} if protocols else {}),
    }
    async with call(acting, "GET", target, [*headers, *handshake.items()]) as answer:
        if answer.status_code != 101:
            raise await refusal(answer)
        session = AsyncWebSocketSession(
            answer.extensions["network_stream"],
            response=answer,
            max_message_size_bytes=MAX_MESSAGE_BYTES,
            queue_size=MAX_QUEUED,
            keepalive_ping_timeout_seconds=None,  # a pong waits behind whatever a slow reader has not taken
        )
        try:
            async with session:
                yield session
        except* SOCKET_ENDS:
            pass


async def relay_socket(far: AsyncWebSocketSession, receive: Receive, send: Send) -> int:
    """Passes messages both ways until one end closes, and gives the code to close the near one with."""
    return await first_of(_downwards(far, send), _upwards(receive, far))


async def refusal(answer: httpx.Response) -> Refused:
    message = f"The API server answered {answer.status_code}."
    with suppress(*ERRORS, LookupError, TypeError):
        await answer.aread()
        message = str(answer.json()["message"])[:2000]
    return Refused(answer.status_code if answer.is_error else 502, message)


async def _downwards(far: AsyncWebSocketSession, send: Send) -> int:
    try:
        while True:
            data = getattr(await far.receive(), "data", b"")
            await send(
                {"type": "websocket.send", **({"text": data} if isinstance(data, str) else {"bytes": bytes(data)})}
            )
    except WebSocketDisconnect:
        return 1000


async def _upwards(receive: Receive, far: AsyncWebSocketSession) -> int:
    while (message := await receive())["type"] == "websocket.receive":
        try:
            await (
                far.send_text(message["text"]) if message.get("text") else far.send_bytes(message.get("bytes") or b"")
            )
        except SOCKET_ENDS:
            continue  # what the far end said before it closed, such as an exit code, is still on its way down
    return 1000


@contextmanager
def _borrowed(acting: Acting) -> Iterator[_Line]:
    if _open[acting.user.pk] >= MAX_OPEN:
        raise Refused(429, f"You have {MAX_OPEN} requests to clusters open already.")
    key = (asyncio.get_running_loop(), acting.cluster.pk, acting.cluster.connection_digest)
    line = _lines[key] = _lines.get(key) or _Line(key, acting)
    line.users += 1
    _open[acting.user.pk] += 1
    try:
        yield line
    finally:
        line.users -= 1
        _open[acting.user.pk] -= 1
