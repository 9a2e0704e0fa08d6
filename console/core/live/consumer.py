"""The websocket of one page.

The page names its topics in the URL: `clusters` for a list, or `clusters:UID` for an object and its children.
"""

import asyncio
import random
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from functools import partial
from typing import Any, NoReturn, TypeVar
from urllib.parse import parse_qs
from weakref import WeakValueDictionary

import msgspec
from channels.db import database_sync_to_async
from channels.exceptions import StopConsumer
from channels.generic.websocket import AsyncWebsocketConsumer

from console.core import kinds
from console.core.models import Resource, TenantResource, User
from console.core.net.relaying import send_json
from console.core.outcomes import throttled

from . import audiences, publish
from .access import session_user

MAX_TOPICS = 40
#: The limit applies to each web process.
MAX_SOCKETS_PER_USER = 50
# Messages are hints that may be lost, so access is checked and the page refreshed this often regardless.
RECHECK_SECONDS = 20
ACCESS_LOST = 4403
#: The most refreshes a second that all pages of one web process together make, however much changes.
MAX_REFRESHES = 4
#: The same limit for the periodic refreshes that only guard against a lost message.
MAX_IDLE_REFRESHES = 1
#: A page that is further behind than this many messages is told to refresh, and gets no rows.
MAX_MERGED = 50
ROUTINE_CHECK = {"type": "check.due"}

open_pages: set["PageConsumer"] = set()
#: The pages that were notified of a change since their last check. Idle pages must not slow these down.
busy_pages: set["PageConsumer"] = set()
_sockets: Counter[uuid.UUID] = Counter()
_session_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
T = TypeVar("T")


class PageConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = None  # it uses shared subscriptions instead
    #: The groups joined, and whether the user may see every row that each one carries.
    access: dict[str, bool]

    async def __call__(self, *args: Any) -> None:
        async with AsyncExitStack() as self.cleanup:
            await super().__call__(*args)

    async def connect(self) -> None:
        self.session_lock = _session_locks.setdefault(self.scope["session"].session_key, asyncio.Lock())
        user = await self._query(partial(session_user, self.scope))
        if user and _sockets[user.pk] >= MAX_SOCKETS_PER_USER:
            refusal = {"detail": f"You have {MAX_SOCKETS_PER_USER} pages open already.", "errors": []}
            await send_json(self.base_send, 429, refusal, to_handshake=True)
            raise StopConsumer
        if user:
            self.cleanup.enter_context(_counted(user))
        self.access = await self._query(partial(self._access_of, user))
        inbox = audiences.Inbox()
        for group in self.access:
            await self.cleanup.enter_async_context(audiences.joined(group, inbox))
        await self.accept()
        if not self.access:
            await self.close(ACCESS_LOST)  # after accepting, since a refused handshake carries no code
            return
        open_pages.add(self)
        for pages in (open_pages, busy_pages):
            self.cleanup.callback(pages.discard, self)
        for work in (self._forward(inbox), _schedule_checks(inbox)):
            self.cleanup.callback(asyncio.create_task(work).cancel)

    async def _forward(self, inbox: audiences.Inbox) -> None:
        """Send everything that has arrived meanwhile as one message, so that a busy process catches up."""
        while True:
            messages = [await inbox.get(), *(inbox.get_nowait() for _ in range(inbox.qsize()))]
            changes = [message for message in messages if message["type"] == "page.changed"]
            is_checked = len(changes) < len(messages)
            if is_checked and not await self._has_same_access():
                return
            if messages == [ROUTINE_CHECK]:
                busy_pages.discard(self)
                await self._send_update(_pause(open_pages, MAX_IDLE_REFRESHES))
                continue
            busy_pages.add(self)
            pause = _pause(busy_pages, MAX_REFRESHES)
            if all(self.access.values()) and len(changes) <= MAX_MERGED:
                refresh = is_checked or any(message["refresh"] for message in changes)
                await self._send_update(pause, "".join(message["rows"] for message in changes), refresh=refresh)
            else:
                await self._send_update(pause)

    async def _has_same_access(self) -> bool:
        """Check the user's access again, and close the socket if it has changed."""
        try:
            is_same: bool = await self._query(lambda: self._access_of(session_user(self.scope))) == self.access
        except Exception:
            await self.close(1011)  # access cannot be checked now, so the page must reconnect
            raise
        if not is_same:
            await self.close(ACCESS_LOST)
        return is_same

    async def _send_update(self, pause: float, rows: str = "", *, refresh: bool = True) -> None:
        message: dict[str, Any] = {"rows": rows, "refresh": refresh}
        if pause:
            message["pause"] = pause
        await self.send(msgspec.json.encode(message).decode())

    async def _query(self, read: Callable[[], T]) -> T:
        """Run a database read. All pages of one session do so one at a time."""
        async with self.session_lock:
            result: T = await database_sync_to_async(read, thread_sensitive=False)()
        return result

    def _access_of(self, user: User | None) -> dict[str, bool]:
        if not user:
            return {}
        access, keys = {publish.user_group(user.pk): True}, defaultdict(set)
        for topic in parse_qs(self.scope["query_string"].decode("latin-1")).get("topic", [])[:MAX_TOPICS]:
            plural, _, uid = topic.partition(":")
            kind = kinds.by_plural().get(plural)
            if not kind:
                return {}
            if not uid:
                access.update(_list_access(user, kind.model))
                continue
            try:
                keys[kind.model].add(uuid.UUID(uid))
            except ValueError:
                return {}
        for model, wanted in keys.items():
            if model.objects.for_user(user).filter(pk__in=wanted).count() < len(wanted):
                return {}
            access.update({publish.object_group(key): user.sees_whole_tenant for key in wanted})
        return access


@contextmanager
def _counted(user: User) -> Iterator[None]:
    _sockets[user.pk] += 1
    try:
        yield
    finally:
        _sockets[user.pk] -= 1
        if not _sockets[user.pk]:
            del _sockets[user.pk]


async def _schedule_checks(inbox: audiences.Inbox) -> NoReturn:
    # Pages that connect together, as after a restart, must not stay in step.
    await asyncio.sleep(RECHECK_SECONDS * random.uniform(0.25, 1))
    while True:
        inbox.put_nowait(ROUTINE_CHECK)
        await asyncio.sleep(RECHECK_SECONDS)


def _pause(pages: set[PageConsumer], refreshes_per_second: int) -> float:
    return throttled(len(pages), refreshes_per_second) if len(pages) > refreshes_per_second else 0


def _list_access(user: User, model: type[Resource]) -> dict[str, bool]:
    if user.is_superuser or not issubclass(model, TenantResource):
        return {publish.list_group(model.plural, publish.EVERY_TENANT): user.is_superuser}
    return {publish.list_group(model.plural, user.tenant_id): user.sees_whole_tenant}
