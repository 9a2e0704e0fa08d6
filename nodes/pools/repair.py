"""The rules for when a pool replaces a failed or unready node."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

#: The wait before each round of replacing machines that failed to start. After the last, the pool stops.
RETRY_DELAYS = tuple(timedelta(minutes=minutes) for minutes in (2, 4, 8))
#: A node that has its machine but has never been ready is unhealthy only after this long.
JOIN_GRACE_PERIOD = timedelta(minutes=15)
#: How long a replacement waits for the host's diagnosis, and for a repaired node to become ready.
DIAGNOSIS_SECONDS = 45
RECOVERY_SECONDS = 120


@dataclass(frozen=True)
class Health:
    unready: int
    size: int

    def allowed(self, percent: int) -> int:
        """Return how many nodes may be unready. One is always allowed, or a small pool could never be repaired."""
        return max(1, self.size * percent // 100)


def why_paused(groups: Mapping[str, Health], percent: int) -> str:
    """Say why repair must pause. Many failures point to the network or control plane, which new machines cannot fix."""
    for name, health in groups.items():
        if health.unready > health.allowed(percent):
            return (
                f"{health.unready} of the {name}'s {health.size} nodes are not ready, "
                f"and repair stops above {health.allowed(percent)}."
            )
    return ""


def track_since(since: Mapping[str, str], keys: Collection[str], now: datetime) -> dict[str, str]:
    """Return when each of `keys` entered its state: the time in `since`, or else now."""
    return {key: since.get(key, now.isoformat()) for key in keys}


def seconds_left(since: Mapping[str, str], timeout: int, now: datetime) -> dict[str, float]:
    return {key: timeout - (now - datetime.fromisoformat(began)).total_seconds() for key, began in since.items()}


def seconds_to_recover(repaired_at: datetime | None, now: datetime) -> float:
    return max(0, RECOVERY_SECONDS - (now - repaired_at).total_seconds()) if repaired_at else 0
