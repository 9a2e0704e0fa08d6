"""The websocket of one page.

The page names its topics in the URL: `clusters` for a list, or `clusters:UID` for an object and its parts.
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

from . import audiences, publish
from .access import signed_in

MAX_TOPICS = 40
#: In one web process.
MAX_SOCKETS_PER_USER = 50
# Messages are hints that may be lost, so access is checked and the page refreshed this often regardless.
RECHECK_SECONDS = 20
ACCESS_LOST = 4403
#: However much changes, all the pages of one web process together fetch themselves at most about this often a second.
MAX_FETCHES = 4
#: The same for the fetches that only guard against a lost message.
MAX_IDLE_FETCHES = 1
#: A page that is this many messages behind fetches itself instead.
MAX_MERGED = 50
ROUTINE_CHECK = {"type": "check.due"}

open_pages: set["PageConsumer"] = set()
#: Those that have been told of a change since their last check. A crowd of idle pages must not slow these down.
busy_pages: set["PageConsumer"] = set()
_sockets: Counter[uuid.UUID] = Counter()
_turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
T = TypeVar("T")


class PageConsumer(AsyncWebsocketConsumer):
    channel_layer_alias = None  # it listens through audiences
    #: The groups joined, and whether the user may see every row that each one carries.
    access: dict[str, bool]

    async def __call__(self, *args: Any) -> None:
        async with AsyncExitStack() as self.held:
            await super().__call__(*args)

    async def connect(self) -> None:
        self.turn = _turns.setdefault(self.scope["session"].session_key, asyncio.Lock())
        user = await self._in_turn(partial(signed_in, self.scope))
        if user and _sockets[user.pk] >= MAX_SOCKETS_PER_USER:
            refusal = {"detail": f"You have {MAX_SOCKETS_PER_USER} pages open already.", "errors": []}
            await send_json(self.base_send, 429, refusal, to_handshake=True)
            raise StopConsumer
        if user:
            self.held.enter_context(_counted(user))
        self.access, inbox = await self._in_turn(partial(self._access_of, user)), audiences.Inbox()
        for group in self.access:
            await self.held.enter_async_context(audiences.joined(group, inbox))
        await self.accept()
        if not self.access:
            await self.close(ACCESS_LOST)  # after accepting, since a refused handshake carries no code
            return
        open_pages.add(self)
        for crowd in (open_pages, busy_pages):
            self.held.callback(crowd.discard, self)
        for work in (self._pass_on(inbox), _ask_for_checks(inbox)):
            self.held.callback(asyncio.create_task(work).cancel)

    async def _pass_on(self, inbox: audiences.Inbox) -> None:
        """All that has come meanwhile goes as one message, so a busy process catches up."""
        while True:
            messages = [await inbox.get(), *(inbox.get_nowait() for _ in range(inbox.qsize()))]
            changes = [each for each in messages if each["type"] == "page.changed"]
            is_checked = len(changes) < len(messages)
            if is_checked and not await self._has_same_access():
                return
            if messages == [ROUTINE_CHECK]:
                busy_pages.discard(self)
                await self._tell(_pause(open_pages, MAX_IDLE_FETCHES))
                continue
            busy_pages.add(self)
            pause = _pause(busy_pages, MAX_FETCHES)
            if all(self.access.values()) and len(changes) <= MAX_MERGED:
                refresh = is_checked or any(each["refresh"] for each in changes)
                await self._tell(pause, "".join(each["rows"] for each in changes), refresh=refresh)
            else:
                await self._tell(pause)

    async def _has_same_access(self) -> bool:
        """Closes the socket if not."""
        try:
            is_same: bool = await self._in_turn(lambda: self._access_of(signed_in(self.scope))) == self.access
        except Exception:
            await self.close(1011)  # access cannot be told just now, so the page must ask again
            raise
        if not is_same:
            await self.close(ACCESS_LOST)
        return is_same

    async def _tell(self, pause: float, rows: str = "", *, refresh: bool = True) -> None:
        message = {"rows": rows, "refresh": refresh, **({"pause": pause} if pause else {})}
        await self.send(msgspec.json.encode(message).decode())

    async def _in_turn(self, read: Callable[[], T]) -> T:
        """However many pages a session has open, they use the database one at a time."""
        async with self.turn:
            found: T = await database_sync_to_async(read, thread_sensitive=False)()
        return found

    def _access_of(self, user: User | None) -> dict[str, bool]:
        if not user:
            return {}
        access, keys = {publish.user_group(user.pk): True}, defaultdict(set)
        for topic in parse_qs(self.scope["query_string"].decode("latin-1")).get("topic", [])[:MAX_TOPICS]:
            plural, _, uid = topic.partition(":")
            if not (kind := kinds.by_plural().get(plural)):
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
            access.update({publish.object_group(key): user.is_staff for key in wanted})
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


async def _ask_for_checks(inbox: audiences.Inbox) -> NoReturn:
    # Pages that connect together, as after a restart, must not stay in step.
    await asyncio.sleep(RECHECK_SECONDS * random.uniform(0.25, 1))
    while True:
        inbox.put_nowait(ROUTINE_CHECK)
        await asyncio.sleep(RECHECK_SECONDS)


def _pause(crowd: set[PageConsumer], fetches_a_second: int) -> float:
    return len(crowd) / fetches_a_second if len(crowd) > fetches_a_second else 0


def _list_access(user: User, model: type[Resource]) -> dict[str, bool]:
    if user.is_superuser or not issubclass(model, TenantResource):
        return {publish.list_group(model.plural, publish.EVERY_TENANT): user.is_superuser}
    return {publish.list_group(model.plural, user.tenant_id): user.administers}
