"""A cloud's calls about one cluster, signed with an OAuth token that is renewed as needed.

Tokens are fetched here. The vendors' sign-in libraries read the environment, and call hosts that no setting names.
"""

import re
import time
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from clusters.kube.connection import Connection
from console.core.net import addresses
from console.core.outcomes import Failed, Retry
from nodes.drivers.cloud import api
from nodes.drivers.cloud.api import Api, ProviderError

from .values import Progress, Seen, Wanted

T = TypeVar("T")

#: The reason for a refusal that only means that another operation came first.
OCCUPIED = "OperationInProgress"
RENEW_EARLY_SECONDS = 300
BY_STATUS = {401: api.CREDENTIAL_REFUSED, 403: api.FORBIDDEN, 429: api.RATE_LIMITED}

#: For each credential, its token and when to renew it.
_tokens: dict[bytes, tuple[str, float]] = {}


class HostedApi(Api):
    token = ""
    #: A `requests` session, through which the SDK sends.
    session: Any

    @abstractmethod
    def token_request(self) -> tuple[str, dict[str, str]]:
        """The URL and the form."""

    @abstractmethod
    def explain_sdk(self, error: Exception) -> ProviderError | None: ...

    @abstractmethod
    async def look(self, wanted: Wanted[Any]) -> Seen | None: ...

    @abstractmethod
    async def progress(self, handle: str) -> Progress: ...

    @abstractmethod
    async def delete(self, wanted: Wanted[Any]) -> str: ...

    @abstractmethod
    async def admin_connection(self, wanted: Wanted[Any], seen: Seen) -> Connection: ...

    async def __aenter__(self) -> Self:
        if url := self.credential.token_endpoint:
            try:
                await addresses.resolve(str(urlsplit(url).hostname), 443, trusted=True)
            except addresses.AddressRefused as refusal:
                raise Failed("AddressRefused", str(refusal)) from None
            except addresses.NameNotFound as error:
                raise self._outcome(api.unreachable(error)) from None
        return await super().__aenter__()

    def use_session(self, session: Any) -> None:
        session.trust_env, session.max_redirects, session.auth = False, 0, self._sign
        session.hooks["response"].append(_require_json)
        self.session = session

    def close(self) -> None:
        self.session.close()

    def explain(self, error: Exception) -> ProviderError | None:
        if isinstance(error, ProviderError):
            return error
        return api.unreachable(error) if isinstance(error, OSError) else self.explain_sdk(error)

    async def sign_in(self, *, afresh: bool = False) -> None:
        self.token, renew_at = _tokens.get(self._limit_key, ("", 0))
        if afresh or time.time() >= renew_at:
            self.token, renew_at = await super().call(self._fetch_token)
            _tokens[self._limit_key] = self.token, renew_at

    async def call(self, method: Callable[..., T], *arguments: Any, **options: Any) -> T:
        await self.sign_in()
        try:
            return await super().call(method, *arguments, **options)
        except ProviderError as error:
            if error.reason != api.CREDENTIAL_REFUSED:
                raise
        await self.sign_in(afresh=True)  # a token can be revoked before its time
        return await super().call(method, *arguments, **options)

    def _sign(self, request: Any) -> Any:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def _fetch_token(self) -> tuple[str, float]:
        import requests

        url, form = self.token_request()
        with requests.Session() as session:
            session.trust_env = False
            answer = session.post(url, form, timeout=(api.CONNECT_SECONDS, api.READ_SECONDS), allow_redirects=False)
        try:
            body = dict(answer.json())
        except (ValueError, TypeError):
            body = {}
        token, seconds = str(body.get("access_token", "")), api.retry_after(str(body.get("expires_in")))
        if answer.ok and re.fullmatch("[!-~]+", token):
            return token, time.time() + seconds - RENEW_EARLY_SECONDS
        status, wait = answer.status_code, api.retry_after(answer.headers.get("Retry-After"))
        reason = api.CREDENTIAL_REFUSED if status in (400, 403) else api.BUSY if answer.ok else reason_for(status)
        words = str(body.get("error_description") or f"it gave no token, and answered {status}")
        raise ProviderError(reason, str(body.get("error", ""))[:80], words, wait)

    def _outcome(self, error: ProviderError) -> Retry | Failed:
        if self.token:
            error.words = error.words.replace(self.token, "(secret)")
        return super()._outcome(error)


def _require_json(answer: Any, **_: Any) -> None:
    """A proxy's or a portal's page, which an SDK would trip over."""
    if answer.status_code == 200 and "json" not in answer.headers.get("Content-Type", "") and answer.content:
        raise ProviderError(api.BUSY, "", "something that is not its API's answer")


def reason_for(status: int) -> str:
    return BY_STATUS.get(status, api.BUSY if status >= 500 else api.REFUSED)
