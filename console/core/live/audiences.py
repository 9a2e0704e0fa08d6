"""Those in one process who listen to a group share a subscription, so each message is read once for them all."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from channels.layers import get_channel_layer
from redis import RedisError

Message = dict[str, Any]
Inbox = asyncio.Queue[Message]


class _Audience:
    def __init__(self, group: str) -> None:
        self.inboxes: set[Inbox] = set()
        self.subscribing = asyncio.create_task(_subscribe(group))
        self.relaying = asyncio.create_task(self._relay(group))

    async def _relay(self, group: str) -> None:
        layer = get_channel_layer()
        with suppress(RedisError, OSError):  # each who joined is told that it failed
            channel = await self.subscribing
            try:
                while True:
                    message = await layer.receive(channel)
                    for inbox in self.inboxes:
                        inbox.put_nowait(message)
            finally:
                await layer.group_discard(group, channel)


_audiences: dict[str, _Audience] = {}


@asynccontextmanager
async def joined(group: str, inbox: Inbox) -> AsyncIterator[None]:
    """Raises as the channel layer does, if the group cannot be subscribed to."""
    if group not in _audiences:
        _audiences[group] = _Audience(group)
    audience = _audiences[group]
    audience.inboxes.add(inbox)
    try:
        await asyncio.shield(audience.subscribing)
        yield
    finally:
        audience.inboxes.remove(inbox)
        if not audience.inboxes:
            _audiences.pop(group).relaying.cancel()


async def _subscribe(group: str) -> str:
    layer = get_channel_layer()
    channel: str = await layer.new_channel()
    try:
        await layer.group_add(group, channel)
    except BaseException:
        await layer.group_discard(group, channel)  # or its messages would pile up unread
        raise
    return channel
