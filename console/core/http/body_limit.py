"""Refuses a request body that is too large or too slow. Django would store all of it before any view runs."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from django.conf import settings

from console.core.net.relaying import IDLE_SECONDS, Receive, Scope, Send, send_json

Application = Callable[[Scope, Receive, Send], Awaitable[None]]


def limited(application: Any) -> Application:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        # A form may carry a file beside its fields.
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE * (1 if scope["path"].startswith("/api/") else 2)
        too_large = f"The body is larger than {limit // 2**20} MiB."
        received, is_complete = 0, False

        async def refuse(status: int, detail: str) -> dict[str, Any]:
            await send_json(send, status, {"detail": detail, "errors": []})
            return {"type": "http.disconnect"}  # Django then drops the request, and sends nothing

        async def counted() -> dict[str, Any]:
            nonlocal received, is_complete
            if is_complete:
                return await receive()
            try:
                async with asyncio.timeout(IDLE_SECONDS):
                    message = await receive()
            except TimeoutError:
                return await refuse(408, f"No more of the body came for {IDLE_SECONDS} seconds.")
            received, is_complete = received + len(message.get("body", b"")), not message.get("more_body")
            return await refuse(413, too_large) if received > limit else message

        if int(dict(scope["headers"]).get(b"content-length", 0)) > limit:
            await refuse(413, too_large)
        else:
            await application(scope, counted, send)

    return guarded
