"""Access checks for long-lived connections, such as a page's websocket, a watch or a terminal."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn
from urllib.parse import urlsplit

from channels.db import database_sync_to_async
from channels.security.websocket import AllowedHostsOriginValidator, WebsocketDenier
from django.conf import settings
from django.contrib import auth
from django.db import DatabaseError
from django.http import HttpRequest
from redis import RedisError

from console.core.models import User
from console.core.net.relaying import Receive, Scope, Send, race

from . import audiences, publish

# Most requests end within this time, and never need a subscription.
GRACE_SECONDS = 1
# A notification may be lost, so access is also checked this often.
RECHECK_SECONDS = 10


def session_user(scope: Scope) -> User | None:
    """Return the user of a websocket. The session is read again, since it may have ended."""
    request, stale = HttpRequest(), scope["session"]
    request.session = stale.__class__(stale.session_key)
    user = auth.get_user(request)
    return user if isinstance(user, User) else None


async def wait_until_access_lost(user_uid: object, has_access: Callable[[], bool]) -> None:
    """Return once `has_access()` is false. While the database is down nothing can be revoked, so streams stay open."""
    notified = asyncio.Event()

    async def recheck() -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(notified.wait(), RECHECK_SECONDS)
            notified.clear()
            with suppress(DatabaseError):
                if not await database_sync_to_async(has_access, thread_sensitive=False)():
                    return

    await asyncio.sleep(GRACE_SECONDS)
    await race(recheck(), _listen(publish.user_group(user_uid), notified))


async def _listen(group: str, notified: asyncio.Event) -> NoReturn:
    while True:
        with suppress(RedisError, OSError):
            async with audiences.joined(group, inbox := audiences.Inbox()):
                while True:
                    notified.set()  # the first time, for changes before the subscription
                    await inbox.get()
        await asyncio.sleep(RECHECK_SECONDS)


def own_pages_only(application: Any) -> Any:
    """Keep other sites from opening a websocket with the user's cookie.

    Channels compares only host names, but browsers also send the cookie from another port, such as a pod's node port.
    """

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        origin, host = (dict(scope["headers"]).get(name, b"").decode("latin-1") for name in (b"origin", b"host"))
        is_own = origin in settings.CSRF_TRUSTED_ORIGINS or urlsplit(origin).netloc == host
        handler = application if is_own else WebsocketDenier.as_asgi()
        await handler(scope, receive, send)

    return AllowedHostsOriginValidator(guarded)
