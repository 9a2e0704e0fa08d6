"""API calls from a reconciler."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from console.core.outcomes import Retry
from console.core.reconcile.run import Run

from .client import ERRORS, Api, explain
from .connection import Connection

T = TypeVar("T")


def call_api(
    run: Run, connection: Connection, work: Callable[[Api], Awaitable[T]], headers: Sequence[tuple[bytes, bytes]] = ()
) -> T:
    """A failure becomes a retry that names its cause."""

    async def connected() -> T:
        async with Api(connection, headers) as api:
            return await work(api)

    try:
        return run.call(connected)
    except ERRORS as error:
        raise Retry(*explain(error, connection)) from error
