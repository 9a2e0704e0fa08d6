"""When a pool gives up on a node and replaces it. Pure."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

#: How long a machine that failed to start stays, in each round. After the last, the pool stops trying.
RETRY_DELAYS = tuple(timedelta(minutes=minutes) for minutes in (2, 4, 8))
#: A node that has its machine but has never been ready is unhealthy only after this long.
JOINING_GRACE = timedelta(minutes=15)


@dataclass(frozen=True)
class Health:
    unready: int
    size: int

    def allowed(self, percent: int) -> int:
        """One is always allowed, or a small pool could never be repaired."""
        return max(1, self.size * percent // 100)


def obstacle(groups: Mapping[str, Health], percent: int) -> str:
    """Many failures at once point at the network or the control plane, which new machines would not mend."""
    for name, health in groups.items():
        if health.unready > health.allowed(percent):
            return (
                f"{health.unready} of the {name}'s {health.size} nodes are not ready, "
                f"and repair stops above {health.allowed(percent)}."
            )
    return ""


def keep_times(since: Mapping[str, str], keys: Collection[str], now: datetime) -> dict[str, str]:
    """Since when each has been in some state, given those that are in it now."""
    return {key: since.get(key, now.isoformat()) for key in keys}


def seconds_left(since: Mapping[str, str], patience: int, now: datetime) -> dict[str, float]:
    return {key: patience - (now - datetime.fromisoformat(began)).total_seconds() for key, began in since.items()}
