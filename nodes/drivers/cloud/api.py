"""Calls a cloud's blocking SDK from a reconciler: in a thread, within the provider's rate limit."""

import asyncio
import hashlib
import math
import random
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Collection
from typing import Any, ClassVar, Self, TypeVar
from urllib.parse import urlsplit

from console.core.net import addresses
from console.core.outcomes import Failed, Retry
from nodes.drivers.base import Account

T = TypeVar("T")

CONNECT_SECONDS = 10
READ_SECONDS = 30
FIRST_PAUSE_SECONDS = 0.25
MAX_PAUSE_SECONDS = 5
#: The attempts at a rate-limited call, before the reconcile loop's slower back-off takes over.
MAX_RATE_LIMITED_ATTEMPTS = 4
MAX_RETRY_AFTER_SECONDS = 3600
MAX_DETAIL_LENGTH = 400

UNREACHABLE = "ProviderUnreachable"
RATE_LIMITED = "RateLimited"
BUSY = "ProviderBusy"
NO_CAPACITY = "NoCapacity"
CREDENTIAL_REFUSED = "CredentialRefused"
FORBIDDEN = "Forbidden"
QUOTA = "QuotaExceeded"
REFUSED = "ProviderRefused"
INVALID = "InvalidSettings"
TRANSIENT = (UNREACHABLE, RATE_LIMITED, BUSY, NO_CAPACITY)
REMEDIES = {
    CREDENTIAL_REFUSED: "Rotate the credential.",
    FORBIDDEN: "Give the credential that permission.",
    QUOTA: "Ask the provider for a higher limit, or remove something.",
    NO_CAPACITY: "If that lasts, choose another size or place.",
}

#: For each rate-limited account, the earliest time for its next call.
_rate_limited_until: dict[bytes, float] = {}


class ProviderError(Exception):
    """A failed call. `reason` is one of those above; `code` and `detail` are the provider's own."""

    def __init__(self, reason: str, code: str, detail: str, wait: float = 0) -> None:
        super().__init__(code)
        self.reason, self.code, self.detail = reason, code, detail
        #: The seconds to wait, if the provider named any.
        self.wait = min(wait, MAX_RETRY_AFTER_SECONDS)


class Api(ABC):
    """The base of a cloud's API client, used as `async with`.

    Send every SDK call through `call` or `attempt`, which raise ProviderError. A ProviderError that leaves the block
    becomes Retry if it is transient and otherwise Failed, with the credential's secrets removed from its message.
    """

    provider: ClassVar[str]

    def __init__(self, account: Account, scope: str = "") -> None:
        if account.credential is None:
            raise Failed("NoCredential", f"{self.provider} needs a credential. Name one in the template.")
        self.credential = account.credential
        self._account_key = hashlib.sha256(repr((self.credential.stored(), scope)).encode()).digest()

    @abstractmethod
    def open(self) -> None:
        """Imports the SDK and creates its client. It runs in a thread, and must send no request."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def explain(self, error: Exception) -> ProviderError | None:
        """Translates an error of the SDK, and returns None for any other."""

    async def __aenter__(self) -> Self:
        try:
            if endpoint := self.credential.endpoint:
                # The SDK connects by itself, so the address is checked first. Only a superuser can set it.
                await addresses.resolve(str(urlsplit(endpoint).hostname), 443, trusted=True)
            await _in_thread(self.open)
        except addresses.AddressRefused as refusal:
            raise Failed("AddressRefused", str(refusal)) from None
        except addresses.NameNotFound as error:
            raise self._to_outcome(unreachable(error)) from None
        except ImportError as error:
            raise Retry(
                "DriverUnavailable", f"The console lacks the Python package {error.name}. Install it."
            ) from None
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if isinstance(error, ProviderError):
            raise self._to_outcome(error) from None

    async def call(self, method: Callable[..., T], *arguments: Any, **options: Any) -> T:
        failures = 0
        while True:
            await self._wait_out_rate_limit()
            try:
                return await _in_thread(lambda: method(*arguments, **options))
            except Exception as error:
                problem = self.explain(error)
                if not problem:
                    raise
                if problem.reason == RATE_LIMITED:
                    pause = problem.wait or FIRST_PAUSE_SECONDS * 2**failures
                    _rate_limited_until[self._account_key] = time.monotonic() + pause
                failures += 1
                if problem.reason != RATE_LIMITED or failures == MAX_RATE_LIMITED_ATTEMPTS:
                    raise problem from None

    async def attempt(
        self, codes: Collection[str], method: Callable[..., T], *arguments: Any, **options: Any
    ) -> T | None:
        """As `call`, but returns None if the provider answers with one of these error codes."""
        try:
            return await self.call(method, *arguments, **options)
        except ProviderError as error:
            if error.code not in codes:
                raise
        return None

    async def _wait_out_rate_limit(self) -> None:
        remaining = _rate_limited_until.get(self._account_key, 0) - time.monotonic()
        if remaining > MAX_PAUSE_SECONDS:
            raise ProviderError(RATE_LIMITED, "", f"it wants no request for another {math.ceil(remaining)} s")
        if remaining > 0:
            await asyncio.sleep(remaining * random.uniform(1, 1.5))

    def _to_outcome(self, error: ProviderError) -> Retry | Failed:
        detail = " ".join(error.detail.split())
        for secret in self.credential.split()[1].values():
            detail = detail.replace(secret, "(secret)")
        lead = {UNREACHABLE: "cannot be reached", RATE_LIMITED: "is limiting requests"}.get(error.reason, "says")
        detail = detail[:MAX_DETAIL_LENGTH].rstrip(".")
        if error.code:
            detail += f" ({error.code})"
        message = f"{self.provider} {lead}: {detail}. {REMEDIES.get(error.reason, '')}".strip()
        return Retry(error.reason, message) if error.reason in TRANSIENT else Failed(error.reason, message)


def unreachable(error: BaseException) -> ProviderError:
    return ProviderError(UNREACHABLE, "", addresses.describe_error(error))


def retry_after(header: str | None) -> float:
    """Parses a whole number of seconds, and returns 0 for anything else."""
    return float(header) if header and header.isascii() and header.isdecimal() else 0


async def polling(seconds: float, what: str) -> AsyncIterator[None]:
    """Drives an `async for` with growing pauses. Raises Retry, naming `what`, if the loop outlasts `seconds`."""
    deadline = time.monotonic() + seconds
    pause = FIRST_PAUSE_SECONDS
    while True:
        yield
        if time.monotonic() > deadline:
            raise Retry("ProviderSlow", f"Still waiting, after {seconds:g} s, for {what}.")
        await asyncio.sleep(pause)
        pause = min(pause * 2, MAX_PAUSE_SECONDS)


async def _in_thread(work: Callable[[], T]) -> T:
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        # A request cannot be cancelled. Wait for it, or a removal could miss the machine that it is creating.
        await asyncio.gather(running, return_exceptions=True)
        raise
