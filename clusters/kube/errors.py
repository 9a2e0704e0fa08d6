"""The errors of a call to an API server. Only these are blamed on a cluster; any other is the console's own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from lightkube import ApiError


class ClusterError(Exception):
    pass


class Unreachable(ClusterError):
    """No response came, or it was cut short. `__cause__` says why."""


class BadResponse(ClusterError, ValueError):
    """The response is not one that a Kubernetes API server gives."""


class NotOurs(ClusterError):
    """The name is taken by an object that Moorage did not create."""


#: ApiError is lightkube's, for a response with an error status.
ERRORS = (ClusterError, ApiError)


@asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[None]:
    """As `asyncio.timeout`, but raises Unreachable, so that the delay is blamed on the cluster."""
    try:
        async with asyncio.timeout(seconds) as timer:
            yield
    except TimeoutError as error:
        if not timer.expired():
            raise
        raise Unreachable from error
