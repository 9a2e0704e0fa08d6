"""hcloud's client, with handling for Hetzner's errors and asynchronous actions."""

import time
from collections.abc import Mapping
from typing import Any

from nodes.drivers.cloud import api
from nodes.drivers.cloud.api import Api, ProviderError, polling
from nodes.drivers.cloud.driver import CHANGE_SECONDS

ENDPOINT = "https://api.hetzner.cloud/v1"
NOT_FOUND = ("not_found",)
#: The error codes for a resource on which another action is running.
LOCKED = ("locked", "conflict")
REASONS = {
    "unauthorized": api.CREDENTIAL_REFUSED,
    "forbidden": api.FORBIDDEN,
    "token_readonly": api.FORBIDDEN,
    "rate_limit_exceeded": api.RATE_LIMITED,
    "429": api.RATE_LIMITED,
    "resource_limit_exceeded": api.QUOTA,
    **dict.fromkeys(("resource_unavailable", "placement_error"), api.NO_CAPACITY),
    **dict.fromkeys((*LOCKED, "maintenance", "timeout", "bad_gateway", "unavailable"), api.BUSY),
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
        # hcloud has no options for these. Its own retries sleep for minutes, and cannot be interrupted.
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
        message = str(error.message)
        if error.code == "invalid_input":
            for field in details.get("fields") or []:
                message += f"; {field['name']}: {', '.join(field.get('messages') or ['invalid'])}"
        if error.code == 200:
            message = "something that is not JSON. Check the credential's endpoint"
        code = str(error.code)
        return ProviderError(REASONS.get(code, api.REFUSED), code, message, _seconds_to_wait(self._headers))

    async def labelled(self, kind: Any, labels: dict[str, str]) -> list[Any]:
        """Lists the resources with these labels, from all pages. An empty value matches any."""
        selector = ",".join(f"{key}={value}" if value else key for key, value in labels.items())
        return await self.call(kind.get_all, label_selector=selector)

    async def wait_for(self, action: Any, what: str) -> None:
        async for _ in polling(CHANGE_SECONDS, f"Hetzner to {what}"):
            if action.status == "running":
                action = await self.call(self.client.actions.get_by_id, action.id)
            if action.status == "success":
                return
            if action.status == "error":
                code, message = action.error["code"], action.error["message"]
                # A failed action would fail again, and each attempt is billed.
                reason = api.NO_CAPACITY if REASONS.get(code) == api.NO_CAPACITY else api.REFUSED
                raise ProviderError(reason, code, f"it could not {what}: {message}")

    async def run_action(self, what: str, method: Any, *arguments: Any) -> None:
        """Starts an action as soon as the resource is not locked, and waits for it to finish."""
        async for _ in polling(CHANGE_SECONDS, f"Hetzner to be ready to {what}"):
            if action := await self.attempt(LOCKED, method, *arguments):
                return await self.wait_for(action, what)


def _seconds_to_wait(headers: Mapping[str, str]) -> float:
    """RateLimit-Reset is when the whole allowance is back. It refills evenly, so wait for one request's share."""
    reset, limit = (api.retry_after(headers.get(name)) for name in ("RateLimit-Reset", "RateLimit-Limit"))
    return api.retry_after(headers.get("Retry-After")) or (max(reset - time.time(), 0) / limit if limit else 0)
