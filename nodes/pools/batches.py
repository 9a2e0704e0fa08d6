"""Adds and removes many nodes a few at a time, so that the tenant's lock is never held for long."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

#: Nodes in one transaction.
SIZE = 10
#: After this long a run gives its thread back, and queues again for the rest.
TURN_SECONDS = 1.0


def split(items: Sequence[T]) -> list[Sequence[T]]:
    return [items[start : start + SIZE] for start in range(0, len(items), SIZE)]


def for_one_turn(items: Sequence[T], reading_seconds: float = 0) -> Iterator[Sequence[T]]:
    """The first batch, and as many more as fit in a turn.

    A turn is several times as long as the reading that each run repeats, which keeps the total cost linear.
    """
    deadline = time.monotonic() + max(TURN_SECONDS, 5 * reading_seconds)
    for batch in split(items):
        yield batch
        if time.monotonic() > deadline:
            return
