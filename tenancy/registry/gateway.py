"""Streams /v2/ to the private registry, so that it, the token service and the console have one address.

The registry checks each token. The gateway checks that its holder still has the rights that it names.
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
from tenancy.models.registry import RegistrySpace
from tenancy.values import registry_protocol

from . import callers, storage, tokens

logger = logging.getLogger("moorage.registry")

TIMEOUT = {"timeout": httpx.Timeout(300, connect=5).as_dict()}
ASKED = {b"host", b"accept", b"content-type", b"content-range", b"range", b"if-range", b"if-none-match", b"user-agent"}
NOT_ANSWERED = {b"connection", b"date", b"transfer-encoding"}


@dataclass(frozen=True)
class Verdict:
    #: Empty to have the registry answer with its challenge, upon which a client asks for a new token.
    token: str = ""
    refusal: str = ""
    space: RegistrySpace | None = None


def takes(scope: Scope) -> bool:
    return f"{scope['path']}/".startswith("/v2/")


async def serve(scope: Scope, receive: Receive, send: Send) -> None:
    if not (found := registry.current()):
        return await refuse(send, 404, "UNSUPPORTED", registry.absence())
    if not found.is_private or scope["scheme"] != "https":
        return await refuse(send, 404, "UNSUPPORTED", f"The registry is at {found.url}.")
    # Rights are read under the lock, so that nothing lands in a place after it has been purged.
    async with storage.committing() if scope["method"] in ("POST", "PUT") else nullcontext():
        try:
            verdict = await database_sync_to_async(_judge)(found, scope)
        except DatabaseError:
            return await refuse(send, 503, "UNAVAILABLE", "Moorage's database does not answer. Try again.")
        if verdict.refusal:
            return await refuse(send, 403, "DENIED", verdict.refusal)
        with suppress(ClientGone):
            await _relay(scope, verdict.token, receive, send)
    if verdict.space and scope["method"] in ("PUT", "DELETE") and "/manifests/" in scope["path"]:
        await database_sync_to_async(publish.touched)(verdict.space)


async def refuse(send: Send, status: int, code: str, message: str) -> None:
    await relaying.send_json(send, status, registry_protocol.error(code, message))


def _judge(found: registry.Registry, scope: Scope) -> Verdict:
    if not (token := relaying.bearer(scope)) or not (claims := tokens.read(found, token)):
        return Verdict()
    try:
        rights = cache(callers.named_in(claims.subject).rights)
    except AuthenticationFailed:
        return Verdict()
    repository, action = (
        registry_protocol.repository_in(scope["path"]),
        registry_protocol.ACTION_OF.get(scope["method"]),
    )
    if repository and action and action not in rights(repository).actions:
        return Verdict(refusal=rights(repository).limit)  # the registry would only say "authentication required"
    if any(not rights(name).actions.issuperset(actions) for name, actions in claims.access.items()):
        return Verdict()
    return Verdict(token, space=rights(repository).space if repository else None)


async def _relay(scope: Scope, token: str, receive: Receive, send: Send) -> None:
    socket = str(registry.socket_path(settings.MOORAGE))
    async with httpx.AsyncHTTPTransport(uds=socket, verify=False) as transport:  # there is no TLS to verify
        try:
            answer = await transport.handle_async_request(_request(scope, token, receive))
        except httpx.InvalidURL:
            return await refuse(send, 400, "UNSUPPORTED", "This is not a valid URL.")
        except httpx.TransportError as error:
            return await refuse(send, 503, "UNAVAILABLE", f"The registry does not answer: {describe_error(error)}.")
        headers = [(name.lower(), value) for name, value in answer.headers.raw if name.lower() not in NOT_ANSWERED]
        try:
            await relaying.send_answer(answer, headers, receive, send)
        except httpx.TransportError as error:
            logger.warning("The registry broke off its answer: %s", describe_error(error))


def _request(scope: Scope, token: str, receive: Receive) -> httpx.Request:
    """The client's Host is passed on, since the registry names the token service by it."""
    headers, body = relaying.only(scope["headers"], ASKED), None
    if token:  # without one, the body would only be refused
        body, length = relaying.body_of(scope, receive)
        headers += [(b"authorization", f"Bearer {token}".encode()), *length]
    url = httpx.URL("http://registry", raw_path=relaying.target(scope["raw_path"], scope["query_string"]))
    return httpx.Request(scope["method"], url, headers=headers, content=body, extensions=TIMEOUT)
