"""Serves a websocket that streams a log or a terminal to a page, for as long as its user has access.

Binary messages come from the source, and a terminal's are framed as in Kubernetes' exec protocol. A text message comes
from the console, and says why the stream ends.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Protocol, TypeVar
from urllib.parse import parse_qsl

from channels.db import database_sync_to_async

from console.core.models import AuditEntry, Resource, User
from console.core.net import relaying
from console.core.net.relaying import Receive, Scope, Send, race
from console.core.values import origin

from .access import wait_until_access_lost


class Access(Protocol):
    @property
    def user(self) -> User: ...


A = TypeVar("A", bound=Access)


async def serve(
    receive: Receive, send: Send, admit: Callable[[], A], work: Callable[[A], Awaitable[str]], refusal: type[Exception]
) -> None:
    """`admit` reads the database, and returns an equal value while nothing changes. `work` returns why it ended."""

    def has_access() -> bool:
        with suppress(refusal):
            return admit() == access
        return False

    async def until_access_lost() -> str:
        await wait_until_access_lost(access.user.pk, has_access)
        return "Your access has ended."

    async def run_work() -> str:
        return await work(access)

    await receive()
    with suppress(OSError):  # the page has been closed
        await send({"type": "websocket.accept"})  # first, since a browser cannot read a refused handshake
        try:
            access = await database_sync_to_async(admit, thread_sensitive=False)()
            cause = await race(run_work(), until_access_lost())
        except refusal as refused:
            cause = str(refused)
        await send({"type": "websocket.send", "text": cause})
        await send({"type": "websocket.close"})


async def until_closed(receive: Receive) -> str:
    while (await receive())["type"] != "websocket.disconnect":
        pass
    return ""


async def audit(scope: Scope, subject: Resource, action: str, message: str, user: User) -> None:
    def record() -> None:
        with origin.coming_from(origin.Origin(origin.PAGE, relaying.client_address(scope))):
            AuditEntry.record(subject, action, message, actor=user)

    await database_sync_to_async(record, thread_sensitive=False)()


def query_parameter(scope: Scope, name: str) -> str:
    return dict(parse_qsl(scope["query_string"].decode("latin-1"))).get(name, "")
