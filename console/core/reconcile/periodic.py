"""Periodic tasks, which the leading watcher runs."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NoReturn

from console.core.outcomes import throttled

logger = logging.getLogger("moorage.watch")

#: A task that may be slowed down runs for about this share of the time.
DUTY_CYCLE = 0.02


@dataclass(frozen=True)
class PeriodicTask:
    """Work that is repeated with a pause between runs. To add one, append it to `registered` in the app's wiring.

    Only the leading watcher runs it, on its event loop, and cancels it on losing the lead. So `work` must not block
    (wrap database code in `in_database`), and must be safe to interrupt and repeat. An error is logged, and the task
    goes on.
    """

    #: Names the task in the log.
    title: str
    work: Callable[[], Awaitable[object]]
    pause_seconds: float
    #: If set, the pause grows with the duration of the work, as in a large fleet, up to this.
    max_pause_seconds: float = 0

    async def repeat(self) -> NoReturn:
        while True:
            started = time.monotonic()
            try:
                await self.work()
            except Exception:
                logger.exception("%s failed, and will be tried again", self.title)
            duration = time.monotonic() - started
            await asyncio.sleep(throttled(duration, DUTY_CYCLE, self.pause_seconds, self.max_pause_seconds))


registered: list[PeriodicTask] = []
