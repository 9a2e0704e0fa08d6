"""The record of what was put back on a host, and the rule for when that is too often."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from .diagnosis import Finding

MAX_ENTRIES = 50
#: Something that had to be put back this often within the period keeps being undone.
MAX_REPEATS = 3
REPEAT_HOURS = 6


class Entry(BaseModel):
    at: datetime
    #: The host's own watchdog, the console by itself, or the console because it was asked to.
    by: Literal["host", "console", "request"]
    #: What was put back, which identifies repeats.
    subject: str
    message: str


def repeated(entries: Iterable[Entry], now: datetime) -> dict[str, int]:
    """Return how often each subject was put back lately, for those that keep being undone."""
    since = now - timedelta(hours=REPEAT_HOURS)
    counts = Counter(entry.subject for entry in entries if entry.at > since)
    return {subject: count for subject, count in counts.items() if count >= MAX_REPEATS}


def findings(entries: Iterable[Entry], now: datetime) -> Iterator[Finding]:
    if counts := repeated(entries, now):
        first, *others = counts
        yield Finding(
            reason="KeepsBeingUndone",
            cause=f"Something keeps undoing {first}{f', and {len(others)} more' if others else ''}.",
            evidence=f"Put back in the last {REPEAT_HOURS} hours: "
            + "; ".join(f"{subject}, {count} times" for subject, count in list(counts.items())[:10])
            + ".",
            remedy="Find what does it, such as configuration management, cloud-init or a firewall that is reloaded, "
            "and make it leave this alone.",
        )
