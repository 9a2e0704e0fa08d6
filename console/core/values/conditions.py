"""Conditions, stored as a list in the shape that the API shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

Stored = list[dict[str, str]]

# Carries the outcome of the last run of an object's reconciler.
RECONCILED = "Reconciled"
# The reason of that condition while the object waits for a child that a person must fix.
BLOCKED = "Blocked"
MAX_MESSAGE_LENGTH = 6000
STATUS_VALUES = {"True": True, "False": False}


@dataclass(frozen=True)
class Condition:
    """A Kubernetes-style condition. A `status` of None is Unknown. Set `since` if another system knows that time."""

    type: str
    status: bool | None
    reason: str = ""
    message: str = ""
    since: str = ""


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat()[:19] + "Z"  # strftime is several times slower


def format_time(moment: datetime | None) -> str:
    """Format a time for a message."""
    return timestamp(moment)[:16].replace("T", " ") + " UTC"


def storable(text: str) -> str:
    """Truncate text from a host or a cluster, and remove the null characters that PostgreSQL refuses."""
    return text.replace("\x00", "")[:MAX_MESSAGE_LENGTH]


def merge(stored: Stored, updates: Iterable[Condition], now: str | None = None) -> Stored:
    """Apply updates to stored conditions. Times change only with the content, so a repeated update changes nothing."""
    now = now or timestamp()
    merged = {entry["type"]: entry for entry in stored}
    for update in updates:
        old = merged.get(update.type)
        content = {
            "type": update.type,
            "status": "Unknown" if update.status is None else str(update.status),
            "reason": update.reason,
            "message": storable(update.message),
        }
        if old and content.items() <= old.items():
            continue
        since = update.since or now
        if old and old["status"] == content["status"]:
            since = old["lastTransitionTime"]
        merged[update.type] = {**content, "lastUpdateTime": now, "lastTransitionTime": since}
    return list(merged.values())


def find(stored: Stored, type: str) -> Condition:
    """Return the condition of this type. One that was never set is Unknown."""
    for entry in stored:
        if entry["type"] == type:
            status = STATUS_VALUES.get(entry["status"])
            return Condition(type, status, entry["reason"], entry["message"], entry["lastTransitionTime"])
    return Condition(type, None)
