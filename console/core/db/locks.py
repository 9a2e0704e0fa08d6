"""Each tenant's write lock: how long a write waits for it, and when a long transaction is preempted."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db import OperationalError, connection, transaction
from psycopg.errors import LockNotAvailable

from console.core.values.problems import Unavailable

#: A long transaction is rolled back once it has blocked an urgent write for this long.
PREEMPT_AFTER_SECONDS = 1.5
CHECK_SECONDS = 0.2
#: The timeout of an urgent write, which is one that can revoke access. It should never need this long.
URGENT_WAIT_SECONDS = 30
#: The first half of the key that a tenant's dry runs share.
DRY_RUN_CLASS = 0x647279
#: Urgent writes hold this shared lock, so that long transactions can detect them. No tenant's key is negative.
URGENT = -1

BUSY = "Another change in this tenant, such as a large apply, is still under way. Nothing was done. Try again."
PREEMPTED = "This gave way to another change in the tenant, which could not wait. Nothing was saved. Send it again."

# Whether this session blocks a waiter that holds an advisory lock with a single key (objsubid 1). Such a waiter is
# either urgent, or has its tenant's lock and wants a row.
BLOCKS_URGENT_WRITE = """
    SELECT EXISTS (
        SELECT FROM pg_locks wanted JOIN pg_locks held USING (pid)
        WHERE NOT wanted.granted AND wanted.waitstart < clock_timestamp() - make_interval(secs => %s)
          AND held.granted AND held.locktype = 'advisory' AND held.objsubid = 1
          AND pg_backend_pid() = ANY(pg_blocking_pids(pid))
    )
"""

#: How long the current request may wait for its tenant's lock. Outside a request, the session's timeout applies.
wait_seconds: ContextVar[float | None] = ContextVar("wait_seconds", default=None)


class _Held(threading.local):
    """The tenant locks that this thread's connection holds, or does not need because it is in a dry run."""

    keys: tuple[int, ...] = ()


_held = _Held()


@contextmanager
def tenant(uid: uuid.UUID | None, *, is_urgent: bool = False, for_dry_run: bool = False) -> Iterator[None]:
    """Open a transaction that holds a tenant's lock, or with no uid the lock of objects that all tenants share.

    A dry run saves nothing, so it cannot exceed a quota: it waits only for other dry runs, and no write waits for it.
    Raises Unavailable if the lock is not acquired in time.
    """
    key, held = uid.int >> 65 if uid else 0, _held.keys
    with transaction.atomic():
        if key not in held:
            _acquire([DRY_RUN_CLASS, key >> 32] if for_dry_run else [key], is_urgent)
        _held.keys = (*held, key)
        try:
            yield
        finally:
            _held.keys = held


class LongTransaction:
    """Lets a transaction that holds locks for seconds or minutes be preempted. Call `check` between its steps."""

    def __init__(self) -> None:
        self._checked_at = time.monotonic()

    def check(self) -> None:
        """Raise Unavailable, to roll the transaction back, if it blocks a write that cannot wait."""
        if time.monotonic() - self._checked_at < CHECK_SECONDS:
            return
        with connection.cursor() as cursor:
            cursor.execute(BLOCKS_URGENT_WRITE, [PREEMPT_AFTER_SECONDS])
            if cursor.fetchone()[0]:
                raise Unavailable(PREEMPTED)
        self._checked_at = time.monotonic()


def timed_out(error: BaseException) -> bool:
    """Whether the error is a timeout on a row's lock or a tenant's."""
    return isinstance(error, Unavailable) or isinstance(error.__cause__, LockNotAvailable)


def _acquire(key: list[int], is_urgent: bool) -> None:
    arguments = "%s::bigint" if len(key) == 1 else "%s::int, %s::int"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_try_advisory_xact_lock({arguments})", key)
        if cursor.fetchone()[0]:
            return
        cursor.execute("SHOW lock_timeout")
        [session_timeout] = cursor.fetchone()
        seconds = wait_seconds.get()
        if seconds is not None and is_urgent:
            cursor.execute("SELECT pg_advisory_xact_lock_shared(%s::bigint)", [URGENT])
            seconds = URGENT_WAIT_SECONDS
        timeout = session_timeout if seconds is None else f"{round(1000 * seconds)}ms"
        cursor.execute("SELECT set_config('lock_timeout', %s, true)", [timeout])
        try:
            cursor.execute(f"SELECT pg_advisory_xact_lock({arguments})", key)
        except OperationalError as error:
            if timed_out(error):
                raise Unavailable(BUSY) from None
            raise
        cursor.execute("SELECT set_config('lock_timeout', %s, true)", [session_timeout])
