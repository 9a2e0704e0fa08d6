"""hcloud's client, with Hetzner's errors and actions."""

import time
from collections.abc import Mapping
from typing import Any

from nodes.drivers.cloud import api
from nodes.drivers.cloud.api import Api, ProviderError, polling
from nodes.drivers.cloud.driver import CHANGE_SECONDS

ENDPOINT = "https://api.hetzner.cloud/v1"
GONE = ("not_found",)
#: Another action is running on the same thing.
OCCUPIED = ("locked", "conflict")
REASONS = {
    "unauthorized": api.CREDENTIAL_REFUSED,
    "forbidden": api.FORBIDDEN,
    "token_readonly": api.FORBIDDEN,
    "rate_limit_exceeded": api.RATE_LIMITED,
    "429": api.RATE_LIMITED,
    "resource_limit_exceeded": api.QUOTA,
    **dict.fromkeys(("resource_unavailable", "placement_error"), api.NO_CAPACITY),
    **dict.fromkeys((*OCCUPIED, "maintenance", "timeout", "bad_gateway", "unavailable"), api.BUSY),
    **dict.fromkeys(("server_error", "service_error", "unknown_error", "500", "502", "503", "504"), api.BUSY),
}


class Hetzner(Api):
    provider = "Hetzner"
    client: Any

    def open(self) -> None:
        from hcloud import Client

        self.client = Client(
            self.credential.api_token,
            self.credential.endpoint or ENDPOINT,
            application_name="moorage",
            timeout=(api.CONNECT_SECONDS, api.READ_SECONDS),
        )
        # hcloud has no options for these. Its own retries sleep for minutes, where nothing could interrupt them.
        transport = self.client._client
        transport._retry_max_retries = 0
        self._session, self._headers = transport._session, dict[str, str]()
        self._session.trust_env = False  # a ~/.netrc would replace the token
        self._session.max_redirects = 0
        self._session.hooks["response"].append(lambda response, **_: setattr(self, "_headers", response.headers))

    def close(self) -> None:
        self._session.close()

    def explain(self, error: Exception) -> ProviderError | None:
        from hcloud import APIException

        if isinstance(error, OSError):  # as all the errors of `requests` are
            return api.unreachable(error)
        if not isinstance(error, APIException):
            return None
        details = error.details if isinstance(error.details, dict) else {}
        fields = [
            f"{each['name']}: {', '.join(each.get('messages') or ['invalid'])}" for each in details.get("fields") or []
        ]
        words = "; ".join([str(error.message), *fields * (error.code == "invalid_input")])
        if error.code == 200:
            words = "something that is not JSON. Check the credential's endpoint"
        code = str(error.code)
        return ProviderError(REASONS.get(code, api.REFUSED), code, words, _seconds_to_wait(self._headers))

    async def labelled(self, kind: Any, labels: dict[str, str]) -> list[Any]:
        """From all pages. An empty value stands for any."""
        selector = ",".join(f"{key}={value}" if value else key for key, value in labels.items())
        return await self.call(kind.get_all, label_selector=selector)

    async def finish(self, action: Any, what: str) -> None:
        async for _ in polling(CHANGE_SECONDS, f"Hetzner to {what}"):
            if action.status == "running":
                action = await self.call(self.client.actions.get_by_id, action.id)
            if action.status == "success":
                return
            if action.status == "error":
                code, words = action.error["code"], action.error["message"]
                # An action that broke would break again, and each try is billed.
                reason = api.NO_CAPACITY if REASONS.get(code) == api.NO_CAPACITY else api.REFUSED
                raise ProviderError(reason, code, f"it could not {what}: {words}")

    async def act(self, what: str, method: Any, *arguments: Any) -> None:
        """Start an action as soon as no other is in its way, and see it through."""
        async for _ in polling(CHANGE_SECONDS, f"Hetzner to be ready to {what}"):
            if action := await self.attempt(OCCUPIED, method, *arguments):
                return await self.finish(action, what)


def _seconds_to_wait(headers: Mapping[str, str]) -> float:
    """RateLimit-Reset is when the whole allowance is back. It returns evenly, so one request's share is enough."""
    reset, limit = (api.retry_after(headers.get(name)) for name in ("RateLimit-Reset", "RateLimit-Limit"))
    return api.retry_after(headers.get("Retry-After")) or (max(reset - time.time(), 0) / limit if limit else 0)
