"""What a call to an API server raises. Only these are blamed on a cluster; any other error is the console's own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from lightkube import ApiError


class ClusterError(Exception):
    pass


class Unreachable(ClusterError):
    """No answer came, or it broke off. `__cause__` says why."""


class BadAnswer(ClusterError, ValueError):
    """An answer that no API server gives."""


class NotOurs(ClusterError):
    """The name is taken by an object that Moorage did not make."""


#: ApiError is an answer that refuses or fails.
ERRORS = (ClusterError, ApiError)


@asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    """As `asyncio.timeout`, for calls to an API server."""
    try:
        async with asyncio.timeout(seconds) as timer:
            yield
    except TimeoutError as error:
        if not timer.expired():
            raise
        raise Unreachable from error
