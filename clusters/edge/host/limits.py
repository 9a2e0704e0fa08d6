"""How often a caller may ask. Each listener counts for itself."""

import threading
import time
from dataclasses import dataclass, field

from .calls import Refusal

MAX_BODY_BYTES = 1024 * 1024
MAX_CALLERS_KEPT = 10_000


@dataclass
class Rate:
    """A burst, and then so many a minute."""

    what: str
    burst: int
    a_minute: int
    #: For each caller, what it had left and when, with the latest last.
    _left: dict[object, tuple[float, float]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def spend(self, caller: object) -> None:
        with self._lock:
            now = time.monotonic()
            left, then = self._left.pop(caller, (self.burst, now))
            left = min(self.burst, left + (now - then) * self.a_minute / 60)
            self._left[caller] = (left - 1 if left >= 1 else left, now)
            if len(self._left) > MAX_CALLERS_KEPT:
                del self._left[next(iter(self._left))]
        if left < 1:
            raise Refusal(429, f"Too many {self.what}. At most {self.a_minute} a minute are taken.")


#: By address.
STRANGERS = Rate("calls without a valid certificate", burst=120, a_minute=60)
#: By edge cluster. A stock member makes 13 calls a minute.
CALLS = Rate("calls", burst=600, a_minute=300)
SIGNATURES = Rate("certificates", burst=200, a_minute=30)
CHANGES = Rate("reports that change something", burst=60, a_minute=12)
