"""Keeps a watch's response open after Django has finished with the request.

Django would hold a thread until its response ends. So the view only answers with the first events, and hands its watch
over to this ASGI wrapper, which borrows a thread and a connection for each read.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from channels.db import database_sync_to_async
from django.db import InterfaceError, OperationalError
from rest_framework.exceptions import APIException

from console.core.http.unavailable import RETRY_AFTER_SECONDS
from console.core.net.relaying import IDLE_SECONDS, Receive, Scope, Send, race

from . import journal
from .events import Watch

T = TypeVar("T")

MAX_PER_USER = 50
MAX_PER_TENANT = 500
#: One query, this often, finds what has changed for all the watches of a process. It runs only while there are any.
POLL_SECONDS = 0.2
#: An idle watch checks its token and its rights, and sends a bookmark, this often.
BOOKMARK_SECONDS = 10
#: After catching up, a watch rests for this many times as long as its last read took. Changes merge meanwhile.
REST_FACTOR = 4
#: The key in the ASGI scope of a function that takes a watch over.
HANDOVER = "moorage.watch"

_threads = ThreadPoolExecutor(3, thread_name_prefix="watch")
#: A tenant's watches read one at a time, so that they cannot take all the threads.
_turns: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()


@dataclass(eq=False)
class _Listener:
    watch: Watch
    woken: asyncio.Event = field(default_factory=asyncio.Event)

    def cares_about(self, table: str, tenant_uid: object) -> bool:
        user = self.watch.user
        is_in_reach = user.is_superuser or tenant_uid in (None, user.tenant_id)
        return is_in_reach and table == self.watch.source.model._meta.db_table


class _Listeners:
    """The open watches of this process. Only the event loop's thread uses it."""

    def __init__(self) -> None:
        self._all: set[_Listener] = set()
        self._polling: asyncio.Task[None] | None = None

    def refusal(self, watch: Watch) -> str:
        users = [listener.watch.user for listener in self._all if listener.watch.user.tenant_id == watch.user.tenant_id]
        if users.count(watch.user) >= MAX_PER_USER:
            return f"You have {MAX_PER_USER} watches open. Close one first."
        return f"Your tenant has {MAX_PER_TENANT} watches open." if len(users) >= MAX_PER_TENANT else ""

    @contextmanager
    def joined(self, listener: _Listener) -> Iterator[None]:
        self._all.add(listener)
        self._polling = self._polling or asyncio.create_task(self._poll())
        try:
            yield
        finally:
            self._all.remove(listener)
            if self._polling and not self._all:
                self._polling.cancel()
                self._polling = None

    async def _poll(self) -> None:
        snapshot = ""
        while True:
            with suppress(OperationalError, InterfaceError):
                is_first = not snapshot
                snapshot, changes = await _in_thread(partial(journal.activity_since, snapshot))
                for listener in self._all:
                    if is_first or any(listener.cares_about(*change) for change in changes):
                        listener.woken.set()
            await asyncio.sleep(POLL_SECONDS)


_listeners = _Listeners()


def with_watches(application: Any) -> Any:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        handed_over: list[Watch] = []
        held_back: list[dict[str, Any]] = []

        async def send_unless_watching(message: dict[str, Any]) -> None:
            if handed_over:
                held_back.append(message)
            else:
                await send(message)

        await application(scope | {HANDOVER: handed_over.append}, receive, send_unless_watching)
        if held_back:
            start, *parts = held_back
            first_events = b"".join(part.get("body", b"") for part in parts)
            await race(_respond(handed_over[0], start, first_events, send), _until_disconnected(receive))

    return serve


async def _respond(watch: Watch, start: dict[str, Any], first_events: bytes, send: Send) -> None:
    if refusal := _listeners.refusal(watch):
        headers = [(b"content-type", b"application/json"), (b"retry-after", b"%d" % RETRY_AFTER_SECONDS)]
        await send({"type": "http.response.start", "status": 429, "headers": headers})
        await send({"type": "http.response.body", "body": json.dumps({"detail": refusal, "errors": []}).encode()})
        return

    async def write(lines: bytes, is_last: bool = False) -> None:
        async with asyncio.timeout(IDLE_SECONDS):  # the server makes this wait while the client does not read
            await send({"type": "http.response.body", "body": lines, "more_body": not is_last})

    listener = _Listener(watch)
    with _listeners.joined(listener), suppress(TimeoutError):
        await send(start)
        await write(first_events)
        # The client learns why from its next request: a token or a cursor has ended, or the database is down.
        with suppress(APIException, OperationalError, InterfaceError):
            await _follow(listener, write)
        await write(b"", is_last=True)


async def _follow(listener: _Listener, write: Callable[[bytes], Awaitable[None]]) -> None:
    watch = listener.watch
    turn = _turns.setdefault(watch.user.tenant_id, asyncio.Lock())
    deadline = time.monotonic() + watch.seconds
    bookmark_at = 0.0 if watch.is_behind else time.monotonic() + BOOKMARK_SECONDS
    while True:
        listener.woken.clear()
        async with turn:
            started = time.monotonic()
            lines = await _in_thread(watch.read)
        now = time.monotonic()
        is_last = now >= deadline or (watch.is_over and not watch.is_behind)
        if not watch.is_behind and (is_last or now >= bookmark_at):
            lines, bookmark_at = lines + watch.bookmark(), now + BOOKMARK_SECONDS
        if lines:
            await write(lines)
        if is_last:
            return
        if not watch.is_behind:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(bookmark_at, deadline) - now):
                    await asyncio.sleep(REST_FACTOR * (now - started))
                    await listener.woken.wait()


async def _until_disconnected(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _in_thread(work: Callable[[], T]) -> T:
    result: T = await database_sync_to_async(work, thread_sensitive=False, executor=_threads)()
    return result
