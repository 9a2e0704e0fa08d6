"""Rate limits of FabEdge's host API. Each listener process counts on its own."""

import threading
import time
from dataclasses import dataclass, field

from .calls import Refusal

MAX_BODY_BYTES = 1024 * 1024
MAX_TRACKED_CALLERS = 10_000


@dataclass
class RateLimit:
    """A token bucket for each caller. It holds `burst` tokens, and refills at a steady rate."""

    what: str
    burst: int
    per_minute: int
    #: Each caller's tokens and when they were counted, with the most recent caller last.
    _buckets: dict[object, tuple[float, float]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def spend(self, caller: object) -> None:
        """Takes one token, or raises Refusal."""
        with self._lock:
            now = time.monotonic()
            tokens, counted_at = self._buckets.pop(caller, (self.burst, now))
            tokens = min(self.burst, tokens + (now - counted_at) * self.per_minute / 60)
            self._buckets[caller] = (tokens - 1 if tokens >= 1 else tokens, now)
            if len(self._buckets) > MAX_TRACKED_CALLERS:
                del self._buckets[next(iter(self._buckets))]
        if tokens < 1:
            raise Refusal(429, f"Too many {self.what}. At most {self.per_minute} a minute are taken.")


#: Counted by address.
UNAUTHENTICATED = RateLimit("calls without a valid certificate", burst=120, per_minute=60)
#: Counted by edge cluster. A stock member makes 13 calls a minute.
CALLS = RateLimit("calls", burst=600, per_minute=300)
SIGNATURES = RateLimit("certificates", burst=200, per_minute=30)
CHANGES = RateLimit("reports that change something", burst=60, per_minute=12)
