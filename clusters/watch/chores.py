"""What the leading watcher does over and over, beside following clusters. Higher layers register their own."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NoReturn

logger = logging.getLogger("moorage.watch")


@dataclass(frozen=True)
class Chore:
    title: str
    work: Callable[[], Awaitable[object]]
    pause_seconds: float
    #: The most of its time that it may spend working. In a large fleet it then pauses for longer.
    share: float = 1

    async def repeat(self) -> NoReturn:
        while True:
            started = time.monotonic()
            try:
                await self.work()
            except Exception:
                logger.exception("%s failed, and will be tried again", self.title)
            await asyncio.sleep(max(self.pause_seconds, (time.monotonic() - started) * (1 / self.share - 1)))


registered: list[Chore] = []
