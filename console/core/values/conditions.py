"""Conditions, stored as a list in the shape that the API shows."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

Stored = list[dict[str, str]]

# Carries the outcome of the last run of an object's reconciler.
RECONCILED = "Reconciled"
# Its reason while the object waits on a part that a person must see to.
BLOCKED = "Blocked"
MAX_MESSAGE_LENGTH = 6000
TRUTH = {"True": True, "False": False}


@dataclass(frozen=True)
class Condition:
    """`status` None is Unknown. `since` is given where another system knows when it changed."""

    type: str
    status: bool | None
    reason: str = ""
    message: str = ""
    since: str = ""


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def in_words(moment: datetime | None) -> str:
    """A time for a message."""
    return timestamp(moment)[:16].replace("T", " ") + " UTC"


def storable(text: str) -> str:
    """Text from a host or a cluster, cut to size and without what PostgreSQL refuses."""
    return text.replace("\x00", "")[:MAX_MESSAGE_LENGTH]


def merge(stored: Stored, updates: Iterable[Condition], now: str | None = None) -> Stored:
    """Times move only with a change, so merging what is already known gives an equal list."""
    now = now or timestamp()
    merged = {entry["type"]: entry for entry in stored}
    for update in updates:
        old = merged.get(update.type)
        facts = {
            "type": update.type,
            "status": "Unknown" if update.status is None else str(update.status),
            "reason": update.reason,
            "message": storable(update.message),
        }
        if old and facts.items() <= old.items():
            continue
        stayed = old is not None and old["status"] == facts["status"]
        since = old["lastTransitionTime"] if old and stayed else update.since or now
        merged[update.type] = {**facts, "lastUpdateTime": now, "lastTransitionTime": since}
    return list(merged.values())


def find(stored: Stored, type: str) -> Condition:
    """A condition that was never set is Unknown."""
    for entry in stored:
        if entry["type"] == type:
            status = TRUTH.get(entry["status"])
            return Condition(type, status, entry["reason"], entry["message"], entry["lastTransitionTime"])
    return Condition(type, None)
