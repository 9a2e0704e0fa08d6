"""Streams /v2/ to the private registry, so that it, the token service and the console have one address.

The registry checks each token. The gateway checks that its holder still has the rights that it names.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import httpx2 as httpx
from channels.db import database_sync_to_async
from django.conf import settings
from django.db import DatabaseError
from rest_framework.exceptions import AuthenticationFailed

from clusters import registry
from console.core.addresses import in_words
from console.core.live import publish

from ..models.registry import RegistrySpace
from . import callers, protocol, storage, tokens

logger = logging.getLogger("moorage.registry")

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]

# A push that stalls would otherwise hold up every deletion.
IDLE_SECONDS = 60
TIMEOUT = {"timeout": httpx.Timeout(300, connect=5).as_dict()}
ASKED = {b"host", b"accept", b"content-type", b"content-range", b"range", b"if-range", b"if-none-match", b"user-agent"}
NOT_ANSWERED = {b"connection", b"date", b"transfer-encoding"}


@dataclass(frozen=True)
class Verdict:
    #: Empty to have the registry answer with its challenge, upon which a client asks for a new token.
    token: str = ""
    refusal: str = ""
    space: RegistrySpace | None = None


class ClientGone(Exception):
    pass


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
    body = json.dumps(protocol.error(code, message)).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _judge(found: registry.Registry, scope: Scope) -> Verdict:
    scheme, _, token = dict(scope["headers"]).get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() != "bearer" or not (claims := tokens.read(found, token)):
        return Verdict()
    try:
        rights = cache(callers.named_in(claims.subject).rights)
    except AuthenticationFailed:
        return Verdict()
    repository, action = protocol.repository_in(scope["path"]), protocol.ACTION_OF.get(scope["method"])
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
            return await refuse(send, 503, "UNAVAILABLE", f"The registry does not answer: {in_words(error)}.")
        headers = [(name.lower(), value) for name, value in answer.headers.raw if name.lower() not in NOT_ANSWERED]
        await send({"type": "http.response.start", "status": answer.status_code, "headers": headers})
        leaving = asyncio.create_task(_until_gone(receive))
        try:
            async for chunk in answer.aiter_raw():
                if leaving.done():
                    return
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            await send({"type": "http.response.body"})
        except httpx.TransportError as error:
            logger.warning("The registry broke off its answer: %s", in_words(error))
        finally:
            leaving.cancel()


def _request(scope: Scope, token: str, receive: Receive) -> httpx.Request:
    """The client's Host is passed on, since the registry names the token service by it."""
    given = dict(scope["headers"])
    headers = [(name, value) for name, value in scope["headers"] if name in ASKED]
    body = None
    if token:  # without one, the body would only be refused
        headers.append((b"authorization", f"Bearer {token}".encode()))
        if b"transfer-encoding" in given:
            body = _body(receive)
        elif length := given.get(b"content-length"):
            body, headers = _body(receive), [*headers, (b"content-length", length)]
    target = scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b"")
    url = httpx.URL("http://registry", raw_path=target)
    return httpx.Request(scope["method"], url, headers=headers, content=body, extensions=TIMEOUT)


async def _body(receive: Receive) -> AsyncIterator[bytes]:
    while True:
        try:
            async with asyncio.timeout(IDLE_SECONDS):
                message = await receive()
        except TimeoutError:
            raise ClientGone from None
        if message["type"] == "http.disconnect":
            raise ClientGone
        yield message["body"]
        if not message.get("more_body"):
            return


async def _until_gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
