"""Adds and removes many nodes a few at a time, so that the tenant's lock is never held for long."""

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

#: The number of nodes in one transaction.
SIZE = 10
#: After this long, a reconcile frees its thread and queues again for the rest.
TIME_SLICE_SECONDS = 1.0


def split(items: Sequence[T]) -> list[Sequence[T]]:
    return [items[start : start + SIZE] for start in range(0, len(items), SIZE)]


def within_time_slice(items: Sequence[T], reading_seconds: float = 0) -> Iterator[Sequence[T]]:
    """Yield the first batch, and as many more as fit in the time slice.

    The slice is several times as long as the reading that each reconcile repeats, which keeps the total cost linear.
    """
    deadline = time.monotonic() + max(TIME_SLICE_SECONDS, 5 * reading_seconds)
    for batch in split(items):
        yield batch
        if time.monotonic() > deadline:
            return
