"""Calls an API server from a reconciler."""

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
    """Runs `work` with a client for the connection. A failed call becomes a Retry that names its cause."""

    async def with_client() -> T:
        async with Api(connection, headers) as api:
            return await work(api)

    try:
        return run.call(with_client)
    except ERRORS as error:
        raise Retry(*explain(error, connection)) from error
