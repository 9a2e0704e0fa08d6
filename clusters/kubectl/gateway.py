"""Serves /k8s/clusters/NAME/: streams each request to the API server, impersonating the token's user."""

import logging
from contextlib import suppress
from functools import partial
from http import HTTPStatus

import httpx2 as httpx
from channels.db import database_sync_to_async
from django.db import DatabaseError

from clusters.kube.client import ERRORS
from clusters.models import KubectlToken
from console.core.live.access import wait_until_access_lost
from console.core.models import AuditEntry
from console.core.net import relaying
from console.core.net.addresses import describe_error
from console.core.net.relaying import ClientGone, Receive, Scope, Send, race
from console.core.values import origin

from . import connections, hints
from .authorization import Decision, authorize
from .rights import Refused

logger = logging.getLogger("moorage.kubectl")

# Only these are forwarded, so a caller cannot name another user, and no pod can set a cookie on the console's address.
REQUEST_HEADERS = {b"accept", b"accept-encoding", b"content-type", b"if-none-match", b"user-agent", b"kubectl-command"}
RESPONSE_HEADERS = {b"content-type", b"content-encoding", b"content-length", b"cache-control", b"etag", b"vary"}
RESPONSE_HEADERS |= {b"expires", b"last-modified", b"location", b"retry-after", b"warning", b"audit-id"}
#: These stop a browser from running a pod's response as a page of the console.
SANDBOX_HEADERS = [
    (b"content-security-policy", b"sandbox; default-src 'none'"),
    (b"x-content-type-options", b"nosniff"),
]
CHANNEL = "kubectl"
CREDENTIAL_PROTOCOL = "base64url.bearer.authorization.k8s.io."
REASONS = {502: "ServiceUnavailable"}
WEBSOCKETS_ONLY = (
    "The console carries only WebSockets: exec, attach and port-forward need kubectl and Kubernetes 1.31 or later."
)
POLICY_VIOLATION = 1008
INTERNAL_ERROR = 1011
MAX_REFUSAL_BYTES = 64 << 10


def handles(scope: Scope) -> bool:
    return str(scope["path"]).startswith(KubectlToken.ROUTE)


async def serve(scope: Scope, receive: Receive, send: Send) -> None:
    is_socket = scope["type"] == "websocket"
    try:
        try:
            decision = await database_sync_to_async(_authorize_and_audit, thread_sensitive=False)(scope)
        except DatabaseError:
            raise Refused(503, "Moorage's database does not answer. Try again.") from None
        with suppress(ClientGone):
            relay = _relay_socket if is_socket else _relay
            await relay(decision, scope, receive, send)
    except Refused as refused:
        reason = REASONS.get(refused.code) or HTTPStatus(refused.code).phrase.replace(" ", "")
        status = {"status": "Failure", "reason": reason, "message": str(refused), "code": refused.code}
        content = {"kind": "Status", "apiVersion": "v1", "metadata": {}, **status}
        await relaying.send_json(send, refused.code, content, to_handshake=is_socket)


def _authorize_and_audit(scope: Scope) -> Decision:
    """Authorizes the request and writes its audit entry, before anything happens in the cluster."""
    with origin.coming_from(origin.Origin(CHANNEL, relaying.client_address(scope))):
        decision = authorize(scope)
        if decision.audited:
            AuditEntry.record(decision.acting.cluster, *decision.audited, actor=decision.acting.user)
    return decision


async def _relay(decision: Decision, scope: Scope, receive: Receive, send: Send) -> None:
    body, length = relaying.request_body(scope, receive)
    request_headers = relaying.filter_headers(scope["headers"], REQUEST_HEADERS) + length
    async with connections.call(decision.acting, scope["method"], decision.target, request_headers, body) as response:
        # kubectl falls back to SPDY after any refusal, so any other status is forwarded as the real cause.
        if response.status_code == 400 and relaying.filter_headers(scope["headers"], [b"upgrade"]):
            raise Refused(400, f"{await connections.read_refusal(response)}. {WEBSOCKETS_ONLY}")
        if response.status_code == 422 and 0 < int(response.headers.get("content-length", 0)) <= MAX_REFUSAL_BYTES:
            return await _forward_with_hint(decision, response, send)

        async def wait_for_revocation() -> bool:
            await wait_until_access_lost(decision.acting.user.pk, partial(_is_still_allowed, decision, scope))
            return True

        async def copy() -> bool:
            headers = relaying.filter_headers(response.headers.raw, RESPONSE_HEADERS) + SANDBOX_HEADERS
            await relaying.send_response(response, headers, receive, send)
            return False

        try:
            was_revoked = await race(copy(), wait_for_revocation())
            if was_revoked and "content-length" not in response.headers:
                await send({"type": "http.response.body"})
        except ERRORS as error:
            logger.info("%s cut its response short: %s", decision.acting.cluster, describe_error(error))


async def _forward_with_hint(decision: Decision, response: httpx.Response, send: Send) -> None:
    """Forwards a refusal with the console's hint in a Warning header, which kubectl and helm print."""
    body = b"".join([chunk async for chunk in response.aiter_raw()])
    headers = relaying.filter_headers(response.headers.raw, RESPONSE_HEADERS) + SANDBOX_HEADERS
    find_hint = database_sync_to_async(hints.for_refusal, thread_sensitive=False)
    # Latin-1 reads any bytes, and the body may be protobuf.
    if hint := await find_hint(decision.acting.cluster, decision.namespace, body.decode("latin-1")):
        headers.append((b"warning", f'299 - "{hint}"'.encode()))
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def _relay_socket(decision: Decision, scope: Scope, receive: Receive, send: Send) -> None:
    await receive()
    protocols = [name for name in scope["subprotocols"] if not name.startswith(CREDENTIAL_PROTOCOL)]
    code = INTERNAL_ERROR

    async def wait_for_revocation() -> int:
        await wait_until_access_lost(decision.acting.user.pk, partial(_is_still_allowed, decision, scope))
        return POLICY_VIOLATION

    headers = relaying.filter_headers(scope["headers"], REQUEST_HEADERS)
    async with connections.open_websocket(decision.acting, decision.target, protocols, headers) as upstream:
        await send({"type": "websocket.accept", "subprotocol": upstream.subprotocol})
        code = await race(connections.relay_websocket(upstream, receive, send), wait_for_revocation())
    with suppress(OSError):  # the caller may have left already
        await send({"type": "websocket.close", "code": code})


def _is_still_allowed(decision: Decision, scope: Scope) -> bool:
    try:
        return authorize(scope).covers(decision)
    except Refused:
        return False
