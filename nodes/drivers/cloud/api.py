"""Calls a blocking SDK from a reconciler: off the event loop, within the rate limit, and ending in an outcome."""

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

CONNECT_SECONDS, READ_SECONDS = 10, 30
FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 0.25, 5
#: How often one call is sent into a rate limit, before the reconcile loop's slower back-off takes over.
THROTTLED_TRIES = 4
MAX_HINT_SECONDS = 3600
MAX_WORDS_LENGTH = 400

UNREACHABLE, RATE_LIMITED, BUSY = "ProviderUnreachable", "RateLimited", "ProviderBusy"
CREDENTIAL_REFUSED, FORBIDDEN, QUOTA, REFUSED = "CredentialRefused", "Forbidden", "QuotaExceeded", "ProviderRefused"
NO_CAPACITY, INVALID = "NoCapacity", "InvalidSettings"
PASSING = (UNREACHABLE, RATE_LIMITED, BUSY, NO_CAPACITY)
REMEDIES = {
    CREDENTIAL_REFUSED: "Rotate the credential.",
    FORBIDDEN: "Give the credential that permission.",
    QUOTA: "Ask the provider for a higher limit, or remove something.",
    NO_CAPACITY: "If that lasts, choose another size or place.",
}

#: For each account, the time before which its provider has asked for no call.
_quiet_until: dict[bytes, float] = {}


class ProviderError(Exception):
    def __init__(self, reason: str, code: str, words: str, wait: float = 0) -> None:
        super().__init__(code)
        self.reason, self.code, self.words = reason, code, words
        #: The seconds that the provider asked for.
        self.wait = min(wait, MAX_HINT_SECONDS)


class Api(ABC):
    """Used as `async with`. Inside, calls raise ProviderError; one that gets out becomes Retry or Failed."""

    provider: ClassVar[str]

    def __init__(self, account: Account, scope: str = "") -> None:
        if account.credential is None:
            raise Failed("NoCredential", f"{self.provider} needs a credential. Name one in the template.")
        self.credential = account.credential
        self._limit_key = hashlib.sha256(repr((self.credential.stored(), scope)).encode()).digest()

    @abstractmethod
    def open(self) -> None:
        """Import the SDK and make its client. Makes no call."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def explain(self, error: Exception) -> ProviderError | None:
        """None for what is no error of the SDK's."""

    async def __aenter__(self) -> Self:
        try:
            if endpoint := self.credential.endpoint:
                # Whoever wrote the other settings, this one can only be a superuser's.
                await addresses.resolve(str(urlsplit(endpoint).hostname), 443, trusted=True)
            await _in_thread(self.open)
        except addresses.AddressRefused as refusal:
            raise Failed("AddressRefused", str(refusal)) from None
        except addresses.NameNotFound as error:
            raise self._outcome(unreachable(error)) from None
        except ImportError as error:
            raise Retry(
                "DriverUnavailable", f"The console lacks the Python package {error.name}. Install it."
            ) from None
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if isinstance(error, ProviderError):
            raise self._outcome(error) from None

    async def call(self, method: Callable[..., T], *arguments: Any, **options: Any) -> T:
        refusals = 0
        while True:
            await self._keep_quiet()
            try:
                return await _in_thread(lambda: method(*arguments, **options))
            except Exception as error:
                if not (problem := self.explain(error)):
                    raise
                if problem.reason == RATE_LIMITED:
                    pause = problem.wait or FIRST_PAUSE_SECONDS * 2**refusals
                    _quiet_until[self._limit_key] = time.monotonic() + pause
                refusals += 1
                if problem.reason != RATE_LIMITED or refusals == THROTTLED_TRIES:
                    raise problem from None

    async def attempt(
        self, codes: Collection[str], method: Callable[..., T], *arguments: Any, **options: Any
    ) -> T | None:
        """A call that gives None where the provider answers with one of these codes."""
        try:
            return await self.call(method, *arguments, **options)
        except ProviderError as error:
            if error.code not in codes:
                raise
        return None

    async def _keep_quiet(self) -> None:
        left = _quiet_until.get(self._limit_key, 0) - time.monotonic()
        if left > MAX_PAUSE_SECONDS:
            raise ProviderError(RATE_LIMITED, "", f"it wants no request for another {math.ceil(left)} s")
        if left > 0:
            await asyncio.sleep(left * random.uniform(1, 1.5))

    def _outcome(self, error: ProviderError) -> Retry | Failed:
        words = " ".join(error.words.split())
        for secret in self.credential.split()[1].values():
            words = words.replace(secret, "(secret)")
        lead = {UNREACHABLE: "cannot be reached", RATE_LIMITED: "is limiting requests"}.get(error.reason, "says")
        code = f" ({error.code})" * bool(error.code)
        message = (
            f"{self.provider} {lead}: {words[:MAX_WORDS_LENGTH].rstrip('.')}{code}. {REMEDIES.get(error.reason, '')}"
        )
        return (Retry if error.reason in PASSING else Failed)(error.reason, message.strip())


def unreachable(error: BaseException) -> ProviderError:
    return ProviderError(UNREACHABLE, "", addresses.describe_error(error))


def retry_after(header: str | None) -> float:
    return float(header) if header and header.isascii() and header.isdecimal() else 0


async def polling(seconds: float, what: str) -> AsyncIterator[None]:
    """For `async for`, with growing pauses. If the loop is not left in time, says that `what` has not happened."""
    deadline, pause = time.monotonic() + seconds, FIRST_PAUSE_SECONDS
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
        # A request cannot be taken back. Were it still under way, a removal could look before its machine is there.
        await asyncio.gather(running, return_exceptions=True)
        raise
