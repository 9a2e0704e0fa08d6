"""Proxies /v2/ to the private registry, so that it shares one address with the token service and the console.

The registry verifies each token. The gateway checks that the token's holder still has the rights listed in it.
"""

import logging
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache

import httpx2 as httpx
from channels.db import database_sync_to_async
from django.conf import settings
from django.db import DatabaseError
from rest_framework.exceptions import AuthenticationFailed

from clusters import registry
from console.core.live import publish
from console.core.net import relaying
from console.core.net.addresses import describe_error
from console.core.net.relaying import ClientGone, Receive, Scope, Send
from console.core.net.transport import Connector, Transport
from tenancy.models.registry import RegistrySpace
from tenancy.values import registry_protocol

from . import callers, storage, tokens

logger = logging.getLogger("moorage.registry")

TIMEOUT = {"timeout": httpx.Timeout(300, connect=5).as_dict()}
REQUEST_HEADERS = {b"host", b"accept", b"content-type", b"content-range", b"range", b"if-range", b"if-none-match"}
REQUEST_HEADERS |= {b"user-agent"}
DROPPED_RESPONSE_HEADERS = {b"connection", b"date", b"transfer-encoding"}


@dataclass(frozen=True)
class Decision:
    #: With no token the registry answers with its challenge, and the client then asks for a new one.
    token: str = ""
    refusal: str = ""
    space: RegistrySpace | None = None


def handles(scope: Scope) -> bool:
    return f"{scope['path']}/".startswith("/v2/")


async def serve(scope: Scope, receive: Receive, send: Send) -> None:
    current = registry.current()
    if not current:
        return await refuse(send, 404, "UNSUPPORTED", registry.unavailable_reason())
    if not current.is_private or scope["scheme"] != "https":
        return await refuse(send, 404, "UNSUPPORTED", f"The registry is at {current.url}.")
    # Rights are read under the lock, so that nothing is pushed to a repository after it has been purged.
    async with storage.shared_lock() if scope["method"] in ("POST", "PUT") else nullcontext():
        try:
            decision = await database_sync_to_async(_authorize)(current, scope)
        except DatabaseError:
            return await refuse(send, 503, "UNAVAILABLE", "Moorage's database does not answer. Try again.")
        if decision.refusal:
            return await refuse(send, 403, "DENIED", decision.refusal)
        with suppress(ClientGone):
            await _relay(scope, decision.token, receive, send)
    if decision.space and scope["method"] in ("PUT", "DELETE") and "/manifests/" in scope["path"]:
        await database_sync_to_async(publish.refresh_page)(decision.space)


async def refuse(send: Send, status: int, code: str, message: str) -> None:
    await relaying.send_json(send, status, registry_protocol.error(code, message))


def _authorize(current: registry.Registry, scope: Scope) -> Decision:
    token = relaying.bearer_token(scope)
    claims = tokens.verify(current, token) if token else None
    if not claims:
        return Decision()
    try:
        rights = cache(callers.caller_from_subject(claims.subject).rights)
    except AuthenticationFailed:
        return Decision()
    repository = registry_protocol.repository_from_path(scope["path"])
    action = registry_protocol.ACTION_BY_METHOD.get(scope["method"])
    if repository and action and action not in rights(repository).actions:
        return Decision(
            refusal=rights(repository).denial_reason
        )  # the registry would only say "authentication required"
    if any(not rights(name).actions.issuperset(actions) for name, actions in claims.access.items()):
        return Decision()
    return Decision(token, space=rights(repository).space if repository else None)


async def _relay(scope: Scope, token: str, receive: Receive, send: Send) -> None:
    socket = str(registry.socket_path(settings.MOORAGE))
    async with Transport(Connector(trusted=True), uds=socket) as transport:
        try:
            response = await transport.handle_async_request(_request(scope, token, receive))
        except httpx.InvalidURL:
            return await refuse(send, 400, "UNSUPPORTED", "This is not a valid URL.")
        except httpx.TransportError as error:
            return await refuse(send, 503, "UNAVAILABLE", f"The registry does not answer: {describe_error(error)}.")
        headers = [
            (name.lower(), value)
            for name, value in response.headers.raw
            if name.lower() not in DROPPED_RESPONSE_HEADERS
        ]
        try:
            await relaying.send_response(response, headers, receive, send)
        except httpx.TransportError as error:
            logger.warning("The registry cut its response short: %s", describe_error(error))


def _request(scope: Scope, token: str, receive: Receive) -> httpx.Request:
    """The client's Host header is forwarded, since the registry builds the token service's URL from it."""
    headers = relaying.filter_headers(scope["headers"], REQUEST_HEADERS)
    body = None
    if token:  # without one, the body would only be refused
        body, length = relaying.request_body(scope, receive)
        headers += [(b"authorization", f"Bearer {token}".encode()), *length]
    url = httpx.URL("http://registry", raw_path=relaying.request_target(scope["raw_path"], scope["query_string"]))
    return httpx.Request(scope["method"], url, headers=headers, content=body, extensions=TIMEOUT)
