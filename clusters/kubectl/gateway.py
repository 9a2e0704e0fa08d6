"""Serves /k8s/clusters/NAME/: streams each request to the API server, as the holder of its token."""

import logging
from contextlib import suppress
from functools import partial
from http import HTTPStatus

import httpx2 as httpx
from channels.db import database_sync_to_async
from django.db import DatabaseError

from clusters.kube.client import ERRORS
from clusters.models import KubectlToken
from console.core.live.access import until_lost
from console.core.models import AuditEntry
from console.core.net import relaying
from console.core.net.addresses import describe_error
from console.core.net.relaying import ClientGone, Receive, Scope, Send, first_of
from console.core.values import origin

from . import connections, hints
from .authorization import Verdict, judge
from .rights import Refused

logger = logging.getLogger("moorage.kubectl")

# Only these pass, so nothing that names a user does, and no pod can set a cookie on the console's address.
ASKED = {b"accept", b"accept-encoding", b"content-type", b"if-none-match", b"user-agent", b"kubectl-command"}
ANSWERED = {b"content-type", b"content-encoding", b"content-length", b"cache-control", b"etag", b"vary", b"expires"}
ANSWERED |= {b"last-modified", b"location", b"retry-after", b"warning", b"audit-id"}
NEVER_A_PAGE = [(b"content-security-policy", b"sandbox; default-src 'none'"), (b"x-content-type-options", b"nosniff")]
CHANNEL = "kubectl"
CREDENTIAL_PROTOCOL = "base64url.bearer.authorization.k8s.io."
REASONS = {502: "ServiceUnavailable"}
NEEDED = "exec, attach and port-forward need kubectl and Kubernetes 1.31 or later."
POLICY_VIOLATION = 1008
MAX_REFUSAL_BYTES = 64 << 10


def takes(scope: Scope) -> bool:
    return str(scope["path"]).startswith(KubectlToken.ROUTE)


async def serve(scope: Scope, receive: Receive, send: Send) -> None:
    is_socket = scope["type"] == "websocket"
    try:
        try:
            verdict = await database_sync_to_async(_admit, thread_sensitive=False)(scope)
        except DatabaseError:
            raise Refused(503, "Moorage's database does not answer. Try again.") from None
        with suppress(ClientGone):
            await (_relay_socket if is_socket else _relay)(verdict, scope, receive, send)
    except Refused as refused:
        reason = REASONS.get(refused.code) or HTTPStatus(refused.code).phrase.replace(" ", "")
        status = {"status": "Failure", "reason": reason, "message": str(refused), "code": refused.code}
        content = {"kind": "Status", "apiVersion": "v1", "metadata": {}, **status}
        await relaying.send_json(send, refused.code, content, to_handshake=is_socket)


def _admit(scope: Scope) -> Verdict:
    """The entry is made first, so that nothing happens in the cluster without one."""
    with origin.coming_from(origin.Origin(CHANNEL, relaying.address(scope))):
        verdict = judge(scope)
        if verdict.audited:
            AuditEntry.record(verdict.acting.cluster, *verdict.audited, actor=verdict.acting.user)
    return verdict


async def _relay(verdict: Verdict, scope: Scope, receive: Receive, send: Send) -> None:
    body, length = relaying.body_of(scope, receive)
    asked = relaying.only(scope["headers"], ASKED) + length
    async with connections.call(verdict.acting, scope["method"], verdict.target, asked, body) as answer:
        # kubectl falls back to SPDY after any refusal, so any other answer is passed on as the real cause.
        if answer.status_code == 400 and relaying.only(scope["headers"], [b"upgrade"]):
            raise Refused(400, f"{await connections.refusal(answer)}. The console carries only WebSockets: {NEEDED}")
        if answer.status_code == 422 and 0 < int(answer.headers.get("content-length", 0)) <= MAX_REFUSAL_BYTES:
            return await _pass_on_with_hint(verdict, answer, send)

        async def cut_when_revoked() -> bool:
            await until_lost(verdict.acting.user.pk, partial(_still_holds, verdict, scope))
            return True

        async def copy() -> bool:
            headers = relaying.only(answer.headers.raw, ANSWERED) + NEVER_A_PAGE
            await relaying.send_answer(answer, headers, receive, send)
            return False

        try:
            if await first_of(copy(), cut_when_revoked()) and "content-length" not in answer.headers:
                await send({"type": "http.response.body"})
        except ERRORS as error:
            logger.info("%s broke off its answer: %s", verdict.acting.cluster, describe_error(error))


async def _pass_on_with_hint(verdict: Verdict, answer: httpx.Response, send: Send) -> None:
    """The body stays as it is. kubectl and helm print the header."""
    body = b"".join([chunk async for chunk in answer.aiter_raw()])
    headers = relaying.only(answer.headers.raw, ANSWERED) + NEVER_A_PAGE
    look_up = database_sync_to_async(hints.for_refusal, thread_sensitive=False)
    # Latin-1 reads any bytes, and the body may be protobuf.
    if hint := await look_up(verdict.acting.cluster, verdict.namespace, body.decode("latin-1")):
        headers.append((b"warning", f'299 - "{hint}"'.encode()))
    await send({"type": "http.response.start", "status": answer.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": body})


async def _relay_socket(verdict: Verdict, scope: Scope, receive: Receive, send: Send) -> None:
    await receive()
    protocols = [each for each in scope["subprotocols"] if not each.startswith(CREDENTIAL_PROTOCOL)]
    code = 1011

    async def revoked() -> int:
        await until_lost(verdict.acting.user.pk, partial(_still_holds, verdict, scope))
        return POLICY_VIOLATION

    async with connections.socket(
        verdict.acting, verdict.target, protocols, relaying.only(scope["headers"], ASKED)
    ) as far:
        await send({"type": "websocket.accept", "subprotocol": far.subprotocol})
        code = await first_of(connections.relay_socket(far, receive, send), revoked())
    with suppress(OSError):  # the caller may be the one who left
        await send({"type": "websocket.close", "code": code})


def _still_holds(verdict: Verdict, scope: Scope) -> bool:
    try:
        return judge(scope).covers(verdict)
    except Refused:
        return False
