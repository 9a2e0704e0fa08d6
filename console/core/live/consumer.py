"""The websocket of one page.

The page names its topics in the URL: `clusters` for a list, or `clusters:UID` for an object and its parts.
"""

import asyncio
import random
import uuid
from typing import Any
from urllib.parse import parse_qs

import msgspec
from channels.consumer import get_handler_name
from channels.db import database_sync_to_async
from channels.generic.websocket import AsyncJsonWebsocketConsumer

from .. import kinds
from ..models import TenantResource, User
from . import publish
from .access import signed_in

MOST_TOPICS = 40
# Messages are hints that may be lost, so access is checked and the page refreshed this often regardless.
RECHECK_SECONDS = 20
ACCESS_LOST = 4403
#: However much changes, all the pages of one web process together fetch themselves at most about this often a second.
MOST_FETCHES = 4
#: The same for the fetches that only guard against a lost message.
MOST_IDLE_FETCHES = 1

open_pages: set[str] = set()
#: Those that have been told of a change since their last check. A crowd of idle pages must not slow these down.
busy_pages: set[str] = set()


class PageConsumer(AsyncJsonWebsocketConsumer):
    #: The groups joined, and whether the user may see every row that each one carries.
    access: dict[str, bool]
    rechecking: "asyncio.Task[None] | None" = None

    async def dispatch(self, message: dict[str, Any]) -> None:
        # The base class visits the database's thread for every message, which costs two thirds of the speed.
        await getattr(self, get_handler_name(message))(message)

    async def connect(self) -> None:
        self.access = await self._read_access()
        for group in self.access:
            await self.channel_layer.group_add(group, self.channel_name)
        await self.accept()
        open_pages.add(self.channel_name)
        if self.access:
            self.rechecking = asyncio.create_task(self._recheck_regularly())
        else:
            await self.close(ACCESS_LOST)  # after accepting, since a refused handshake carries no code

    async def disconnect(self, code: int) -> None:
        open_pages.discard(self.channel_name)
        busy_pages.discard(self.channel_name)
        if self.rechecking:
            self.rechecking.cancel()
        for group in self.access:
            await self.channel_layer.group_discard(group, self.channel_name)

    async def receive(self, *args: Any, **kwargs: Any) -> None:
        """Pages only listen."""

    async def page_changed(self, message: dict[str, Any]) -> None:
        if self.rechecking is None:
            return
        busy_pages.add(self.channel_name)
        if all(self.access.values()):
            await self._tell(_pause(busy_pages, MOST_FETCHES), message["rows"], refresh=message["refresh"])
        else:
            await self._tell(_pause(busy_pages, MOST_FETCHES))

    async def access_changed(self, message: object) -> None:
        await self._recheck(_pause(busy_pages, MOST_FETCHES))

    async def _recheck(self, pause: float) -> None:
        if self.rechecking is None:
            return
        if await self._read_access() == self.access:
            await self._tell(pause)
        else:
            self.rechecking = None
            await self.close(ACCESS_LOST)

    async def _tell(self, pause: float, rows: str = "", *, refresh: bool = True) -> None:
        message = {"rows": rows, "refresh": refresh, **({"pause": pause} if pause else {})}
        await self.send(msgspec.json.encode(message).decode())

    async def _recheck_regularly(self) -> None:
        # Pages that connect together, as after a restart, must not stay in step.
        wait = RECHECK_SECONDS * random.uniform(0.25, 1)
        while self.rechecking:
            await asyncio.sleep(wait)
            wait = RECHECK_SECONDS
            busy_pages.discard(self.channel_name)
            try:
                await self._recheck(_pause(open_pages, MOST_IDLE_FETCHES))
            except Exception:
                await self.close(1011)  # access cannot be told just now, so the page must ask again
                raise

    @database_sync_to_async
    def _read_access(self) -> dict[str, bool]:
        if not (user := signed_in(self.scope)):
            return {}
        access = {publish.user_group(user.pk): True}
        for topic in parse_qs(self.scope["query_string"].decode("latin-1")).get("topic", [])[:MOST_TOPICS]:
            if not (granted := _group_for(user, topic)):
                return {}
            access.update(granted)
        return access


def _pause(crowd: set[str], fetches_a_second: int) -> float:
    return len(crowd) / fetches_a_second if len(crowd) > fetches_a_second else 0


def _group_for(user: User, topic: str) -> dict[str, bool]:
    plural, _, uid = topic.partition(":")
    kind = kinds.by_plural().get(plural)
    if kind is None:
        return {}
    if uid:
        try:
            key = uuid.UUID(uid)
        except ValueError:
            return {}
        is_visible = kind.model.objects.for_user(user).filter(pk=key).exists()
        return {publish.object_group(key): user.is_staff} if is_visible else {}
    if user.is_superuser or not issubclass(kind.model, TenantResource):
        return {publish.list_group(plural, publish.EVERY_TENANT): user.is_superuser}
    return {publish.list_group(plural, user.tenant_id): user.administers}
