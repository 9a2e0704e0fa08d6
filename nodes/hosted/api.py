"""The base of the GKE and AKS clients: the cloud drivers' `Api`, with an OAuth token that is renewed as needed.

Tokens are fetched here, because the vendors' sign-in libraries read the environment and call hosts of their own.
"""

import re
import ssl
import time
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import certifi
import httpx2 as httpx

from clusters.kube.connection import Connection
from console.core.net import addresses
from console.core.net.transport import BlockingTransport
from console.core.outcomes import Failed, Retry
from nodes.drivers.cloud import api
from nodes.drivers.cloud.api import Api, ProviderError

from .values import DesiredCluster, ObservedCluster, Progress

T = TypeVar("T")

#: The reason of an error that only means that another operation is in progress.
OPERATION_IN_PROGRESS = "OperationInProgress"
RENEW_EARLY_SECONDS = 300
TOKEN_TIMEOUT = httpx.Timeout(api.READ_SECONDS, connect=api.CONNECT_SECONDS)
REASON_BY_STATUS = {401: api.CREDENTIAL_REFUSED, 403: api.FORBIDDEN, 429: api.RATE_LIMITED}

#: For each credential, its token and when to renew it.
_tokens: dict[bytes, tuple[str, float]] = {}


class HostedApi(Api):
    """One cloud's managed Kubernetes API. A subclass's `open` must pass its SDK's session to `use_session`.

    A call that changes a cluster returns the handle of an operation, which the reconciler stores and polls.
    """

    token = ""
    #: The `requests` session that the SDK sends through.
    session: Any

    @abstractmethod
    def token_request(self) -> tuple[str, dict[str, str]]:
        """Returns the URL and the form with which to request a token."""

    @abstractmethod
    def explain_sdk(self, error: Exception) -> ProviderError | None:
        """Translates an error of the SDK, and returns None for any other."""

    @abstractmethod
    async def observe(self, desired: DesiredCluster[Any]) -> ObservedCluster | None:
        """Reads the cluster, and returns None if the cloud has none of that name."""

    @abstractmethod
    async def progress(self, handle: str) -> Progress:
        """Reads the state of an operation."""

    @abstractmethod
    async def delete(self, desired: DesiredCluster[Any]) -> str:
        """Starts deleting the cluster, and returns the operation's handle."""

    @abstractmethod
    async def admin_connection(self, desired: DesiredCluster[Any], observed: ObservedCluster) -> Connection:
        """Returns a connection to the cluster's API server with an administrator's rights."""

    def use_session(self, session: Any) -> None:
        session.trust_env = False
        session.max_redirects = 0
        session.auth = self._sign
        session.hooks["response"].append(_require_json)
        self.session = session

    def close(self) -> None:
        self.session.close()

    def explain(self, error: Exception) -> ProviderError | None:
        if isinstance(error, ProviderError):
            return error
        return api.unreachable(error) if isinstance(error, OSError) else self.explain_sdk(error)

    async def sign_in(self, *, afresh: bool = False) -> None:
        self.token, renew_at = _tokens.get(self._account_key, ("", 0))
        if afresh or time.time() >= renew_at:
            self.token, renew_at = await super().call(self._fetch_token)
            _tokens[self._account_key] = self.token, renew_at

    async def call(self, method: Callable[..., T], *arguments: Any, **options: Any) -> T:
        await self.sign_in()
        try:
            return await super().call(method, *arguments, **options)
        except ProviderError as error:
            if error.reason != api.CREDENTIAL_REFUSED:
                raise
        await self.sign_in(afresh=True)  # a token can be revoked before it expires
        return await super().call(method, *arguments, **options)

    def _sign(self, request: Any) -> Any:
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request

    def _fetch_token(self) -> tuple[str, float]:
        """Returns a new token, and the time at which to renew it."""
        url, form = self.token_request()
        # Only a superuser can set the token endpoint.
        transport = BlockingTransport(ssl.create_default_context(cafile=certifi.where()), trusted=True)
        try:
            with transport.client(timeout=TOKEN_TIMEOUT) as client:
                response = client.post(url, data=form)
        except addresses.AddressRefused as refusal:
            raise Failed("AddressRefused", str(refusal)) from None
        except (httpx.RequestError, httpx.InvalidURL) as error:
            raise api.unreachable(error) from None
        try:
            body = dict(response.json())
        except (ValueError, TypeError):
            body = {}
        token = str(body.get("access_token", ""))
        if not response.is_error and re.fullmatch("[!-~]+", token):
            return token, time.time() + api.retry_after(str(body.get("expires_in"))) - RENEW_EARLY_SECONDS
        if response.status_code in (400, 403):
            reason = api.CREDENTIAL_REFUSED
        else:
            reason = reason_for(response.status_code) if response.is_error else api.BUSY
        detail = str(body.get("error_description") or f"it gave no token, and answered {response.status_code}")
        wait = api.retry_after(response.headers.get("Retry-After"))
        raise ProviderError(reason, str(body.get("error", ""))[:80], detail, wait)

    def _to_outcome(self, error: ProviderError) -> Retry | Failed:
        if self.token:
            error.detail = error.detail.replace(self.token, "(secret)")
        return super()._to_outcome(error)


def _require_json(response: Any, **_: Any) -> None:
    """Rejects the HTML page of a proxy or a captive portal, which would crash an SDK."""
    if response.status_code == 200 and "json" not in response.headers.get("Content-Type", "") and response.content:
        raise ProviderError(api.BUSY, "", "something that is not its API's answer")


def reason_for(status: int) -> str:
    return REASON_BY_STATUS.get(status, api.BUSY if status >= 500 else api.REFUSED)
