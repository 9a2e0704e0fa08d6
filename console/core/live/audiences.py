"""Shares one channel layer subscription between all of a process's listeners to a group."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from channels.layers import get_channel_layer
from redis import RedisError

Message = dict[str, Any]
Inbox = asyncio.Queue[Message]


class _Subscription:
    def __init__(self, group: str) -> None:
        self.inboxes: set[Inbox] = set()
        self.subscribing = asyncio.create_task(_subscribe(group))
        self.relaying = asyncio.create_task(self._relay(group))

    async def _relay(self, group: str) -> None:
        layer = get_channel_layer()
        with suppress(RedisError, OSError):  # `joined` raises it to each listener
            channel = await self.subscribing
            try:
                while True:
                    message = await layer.receive(channel)
                    for inbox in self.inboxes:
                        inbox.put_nowait(message)
            finally:
                await layer.group_discard(group, channel)


_subscriptions: dict[str, _Subscription] = {}


@asynccontextmanager
async def joined(group: str, inbox: Inbox) -> AsyncIterator[None]:
    """Put the group's messages into `inbox` during the block. Raises the channel layer's error if subscribing fails."""
    if group not in _subscriptions:
        _subscriptions[group] = _Subscription(group)
    subscription = _subscriptions[group]
    subscription.inboxes.add(inbox)
    try:
        await asyncio.shield(subscription.subscribing)
        yield
    finally:
        subscription.inboxes.remove(inbox)
        if not subscription.inboxes:
            _subscriptions.pop(group).relaying.cancel()


async def _subscribe(group: str) -> str:
    layer = get_channel_layer()
    channel: str = await layer.new_channel()
    try:
        await layer.group_add(group, channel)
    except BaseException:
        await layer.group_discard(group, channel)  # or its messages would pile up unread
        raise
    return channel
