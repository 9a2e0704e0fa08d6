"""One worker's hold on one row."""

import asyncio
import logging
import threading
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from asgiref.sync import async_to_sync
from django.db import DatabaseError, connection, transaction
from django.db.models.functions import Now

from console.core.live import publish
from console.core.models import LogLine, Reconciled, Resource, ResourceQuerySet
from console.core.outcomes import Failed, Interrupted, Outcome, Retry
from console.core.resource import status
from console.core.values.conditions import RECONCILED, Condition, storable

logger = logging.getLogger("moorage.reconcile")
T = TypeVar("T")

LEASE = timedelta(seconds=10)
RENEW_SECONDS = 1.5

#: Set when this worker is asked to stop.
stopping = threading.Event()


class Run:
    def __init__(self, obj: Reconciled, lease: uuid.UUID) -> None:
        self.obj, self.lease = obj, lease
        self._overtaken = False
        self._renewed_at = time.monotonic()

    @property
    def held(self) -> ResourceQuerySet:
        return type(self.obj).objects.filter(pk=self.obj.pk, lease=self.lease)

    @property
    def is_interrupted(self) -> bool:
        ran_out = time.monotonic() - self._renewed_at > LEASE.total_seconds()
        return self._overtaken or ran_out or stopping.is_set()

    @contextmanager
    def renewing(self) -> Iterator[None]:
        finished = threading.Event()
        renewer = threading.Thread(target=self._renew_until, args=(finished,), daemon=True)
        renewer.start()
        try:
            yield
        finally:
            finished.set()
            renewer.join()

    def write(self, *conditions: Condition, on: Resource | None = None, **fields: Any) -> None:
        """Write status, of this row or of one of its parts, if the lease is still held."""
        with transaction.atomic():
            # Locking this row as well as a part's would take the two in the opposite order to an edit.
            if not (self.held if on else self.held.select_for_update(no_key=True)).exists():
                raise Interrupted
            status.write(on or self.obj, *conditions, **fields)

    def log(self, text: str, *, source: str = "", error: bool = False) -> None:
        """Add to the log of the object or, for a part, to its parent's under the part's name."""
        subject = self.obj.parent or self.obj
        source = source or (self.obj.name if self.obj.parent else "")
        LogLine.objects.create(subject_uid=subject.pk, source=source, text=storable(text), is_error=error)
        publish.touched(subject)

    @contextmanager
    def step(self, condition: str, doing: str, done: str = "") -> Iterator[None]:
        """Show a piece of work as a condition: Unknown while it runs, then True or False."""
        # Whatever the last run was waiting for has happened. A last failure stays until this try is over.
        no_longer_waiting = [Condition(RECONCILED, None, "InProgress")] * (self.obj.outcome.status is None)
        self.write(Condition(condition, None, "InProgress", doing), *no_longer_waiting)
        try:
            yield
        except Outcome as outcome:
            went_wrong = isinstance(outcome, Retry | Failed)
            self.write(Condition(condition, False if went_wrong else None, outcome.reason, outcome.message))
            raise
        self.write(Condition(condition, True, condition, done))

    def call(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run network calls, and cancel them if this run is interrupted."""

        async def supervised() -> T:
            task = asyncio.ensure_future(work())
            while not (await asyncio.wait([task], timeout=0.2))[0]:
                if self.is_interrupted:
                    task.cancel()
                    await asyncio.wait([task])
                    raise Interrupted
            return task.result()

        return async_to_sync(supervised)()

    def _renew_until(self, finished: threading.Event) -> None:
        while not finished.wait(RENEW_SECONDS):
            try:
                asked_at = time.monotonic()
                if self.held.update(lease_until=Now() + LEASE):
                    self._renewed_at = asked_at
                self._overtaken = not self.held.filter(deleted_at=self.obj.deleted_at).exists()
            except DatabaseError as error:
                logger.warning("Could not renew the lease on %s: %s", self.obj, error)
            finally:
                connection.close()
