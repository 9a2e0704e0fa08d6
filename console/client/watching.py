"""Follows a list or a log, across the ends of streams and a console's restarts."""

import time
from collections.abc import Iterator
from typing import Any

from . import output
from .errors import Failure, is_outage
from .session import Session, Target
from .tables import Object

RETRY_SECONDS = 1
LOG_POLL_SECONDS = 1
GONE = 410
Event = tuple[str, Object]


def changes(session: Session, target: Target, filters: dict[str, Any]) -> Iterator[list[Event]]:
    """Yields the present objects as one batch, and then each change. A deleted object is given as it was last seen."""
    query = {"tenant": target.tenant, "watch": True, "search": target.name, **filters}
    known: dict[str, Object] = {}
    cursor, is_first, outage = "", True, _Outage()
    while True:
        present: dict[str, Object] = {}  # collects the objects that a watch with no cursor starts with
        try:
            for event in session.connection.stream(target.collection.route(), query | {"resourceVersion": cursor}):
                outage.end()
                obj = event.get("object")
                if obj and target.name not in ("", obj["metadata"]["name"]):
                    obj = None
                if cursor:
                    cursor = event["resourceVersion"]
                    if obj and (change := _apply(known, event["type"], obj)):
                        yield [change]
                elif obj:
                    _apply(present, event["type"], obj)
                elif event["type"] == "BOOKMARK":
                    if (missed := _differences(known, present)) or is_first:
                        yield missed
                    cursor, known, is_first = event["resourceVersion"], present, False
        except Failure as failure:
            if failure.status == GONE and cursor:
                cursor = ""
                continue
            if is_first:
                raise
            outage.sit_out(failure)
        time.sleep(RETRY_SECONDS)


def log_lines(session: Session, target: Target, seen: list[Object]) -> Iterator[Object]:
    """Yields the lines that come after those seen."""
    outage = _Outage()
    while True:
        time.sleep(LOG_POLL_SECONDS)
        try:
            lines = session.read(target, "log")["items"]
        except Failure as failure:
            outage.sit_out(failure)
            continue
        outage.end()
        yield from lines[overlap(seen, lines) :]
        seen = lines


def overlap(old: list[Object], new: list[Object]) -> int:
    """Counts the lines at the start of `new` that end `old`. A log keeps only its last lines, which have no number."""
    starts = (index for index, line in enumerate(old) if [line] == new[:1])
    return next((len(old) - start for start in starts if old[start:] == new[: len(old) - start]), 0)


def _apply(known: dict[str, Object], type: str, obj: Object) -> Event | None:
    uid = obj["metadata"]["uid"]
    if type != "DELETED":
        known[uid] = obj
        return type, obj
    return (type, known.pop(uid)) if uid in known else None


def _differences(old: dict[str, Object], new: dict[str, Object]) -> list[Event]:
    events = [("DELETED", obj) for uid, obj in old.items() if uid not in new]
    return events + [("MODIFIED" if uid in old else "ADDED", obj) for uid, obj in new.items() if old.get(uid) != obj]


class _Outage:
    """Reports an outage once, however long it lasts."""

    def __init__(self) -> None:
        self._is_reported = False

    def sit_out(self, failure: Failure) -> None:
        if not is_outage(failure):
            raise failure
        if not self._is_reported:
            output.note(f"{failure} Trying again.")
        self._is_reported = True

    def end(self) -> None:
        self._is_reported = False
