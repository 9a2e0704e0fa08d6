"""Lets many writes in one transaction share their lookups and their follow-up work.

Outside `batch`, nothing is cached or deferred, so the code that uses this serves a single write unchanged.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db import connection

T = TypeVar("T")
Work = Callable[[list[Any]], None]

_KEEPS_STORED_ROWS = re.compile(r"\s*(SELECT|SAVEPOINT|RELEASE|INSERT(?!.*ON CONFLICT))", re.S)


@dataclass
class _Batch:
    cache: dict[Hashable, Any] = field(default_factory=dict)
    deferred: list[tuple[Work, Any]] = field(default_factory=list)
    #: For each savepoint, how many items had been deferred before it.
    savepoints: dict[str, int] = field(default_factory=dict)

    def observe(self, execute: Callable[..., Any], sql: object, *arguments: Any) -> Any:
        """Every statement passes through here, so no writer has to know what is cached or deferred."""
        text = str(sql)
        if not _KEEPS_STORED_ROWS.match(text):
            self.cache.clear()
        if text.startswith("SAVEPOINT "):
            self.savepoints[text.split()[-1]] = len(self.deferred)
        elif text.startswith("ROLLBACK TO "):
            del self.deferred[self.savepoints[text.split()[-1]] :]
        return execute(sql, *arguments)


_current: ContextVar[_Batch | None] = ContextVar("batch", default=None)


@contextmanager
def batch() -> Iterator[None]:
    """Use this inside a transaction that holds the lock of each tenant that it writes in."""
    current = _Batch()
    token = _current.set(current)
    try:
        with connection.execute_wrapper(current.observe):
            yield
    finally:
        _current.reset(token)
    items_of = defaultdict(list)
    for work, item in current.deferred:
        items_of[work].append(item)
    for work, items in items_of.items():
        work(items)


def cached(key: Hashable, read: Callable[[], T]) -> T:
    """Return `read()`. A batch keeps the answer until it updates or deletes any row, or rolls anything back.

    So use this only for an answer that a new row cannot change. None and False, which one often can, are not kept.
    """
    current = _current.get()
    if current is None:
        return read()
    if key not in current.cache:
        answer = read()
        if answer is None or answer is False:
            return answer
        current.cache[key] = answer
    return current.cache[key]


def amend(key: Hashable, change: Callable[[Any], object]) -> None:
    """Change a cached answer in place, if there is one, to account for a new row."""
    current = _current.get()
    if current and key in current.cache:
        change(current.cache[key])


def defer(work: Callable[[list[T]], None], item: T) -> None:
    """Call `work([item])`. A batch calls it once at its end, with all items that were not rolled back."""
    if current := _current.get():
        current.deferred.append((work, item))
    else:
        work([item])
