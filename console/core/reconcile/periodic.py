"""What the leading watcher does over and over, beside following clusters. Higher layers register their own."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NoReturn

logger = logging.getLogger("moorage.watch")

REST_PER_SECOND = 50


@dataclass(frozen=True)
class PeriodicTask:
    title: str
    work: Callable[[], Awaitable[object]]
    pause_seconds: float
    #: Where the work is slow, as in a large fleet, the pause grows with it up to this.
    longest_pause_seconds: float = 0

    async def repeat(self) -> NoReturn:
        while True:
            started = time.monotonic()
            try:
                await self.work()
            except Exception:
                logger.exception("%s failed, and will be tried again", self.title)
            earned = min(REST_PER_SECOND * (time.monotonic() - started), self.longest_pause_seconds)
            await asyncio.sleep(max(self.pause_seconds, earned))


registered: list[PeriodicTask] = []
