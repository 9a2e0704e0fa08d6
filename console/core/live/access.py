"""Ends what stays open, such as a watch or a terminal, once its user may no longer have it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from channels.db import database_sync_to_async
from django.contrib import auth
from django.db import DatabaseError
from django.http import HttpRequest
from redis import RedisError

from console.core.models import User
from console.core.net.relaying import Scope, first_of

from . import audiences, publish

# Most requests are over by then, and never cost a subscription.
GRACE_SECONDS = 1
# A hint may be lost.
RECHECK_SECONDS = 10


def signed_in(scope: Scope) -> User | None:
    """The user of a page's websocket, read afresh, since the session may have ended."""
    request, stale = HttpRequest(), scope["session"]
    request.session = stale.__class__(stale.session_key)
    user = auth.get_user(request)
    return user if isinstance(user, User) else None


async def until_lost(user_uid: object, holds: Callable[[], bool]) -> None:
    """`holds` runs with the database. While that is down, nothing can be revoked either, so streams stay."""
    hinted = asyncio.Event()

    async def recheck() -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(hinted.wait(), RECHECK_SECONDS)
            hinted.clear()
            with suppress(DatabaseError):
                if not await database_sync_to_async(holds, thread_sensitive=False)():
                    return

    await asyncio.sleep(GRACE_SECONDS)
    await first_of(recheck(), _listen(publish.user_group(user_uid), hinted))


async def _listen(group: str, hinted: asyncio.Event) -> NoReturn:
    while True:
        with suppress(RedisError, OSError):
            async with audiences.joined(group, inbox := audiences.Inbox()):
                while True:
                    hinted.set()  # at first for what happened before the subscription
                    await inbox.get()
        await asyncio.sleep(RECHECK_SECONDS)
