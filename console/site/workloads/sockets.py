"""The websockets of a pod's log and terminal.

Binary messages come from the pod, and a terminal's are framed as in Kubernetes' exec protocol. A text message comes
from the console, and says why the stream ends.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from urllib.parse import parse_qsl

from channels.db import database_sync_to_async

from clusters.kube.client import ERRORS, explain
from clusters.kubectl import connections, rights
from clusters.kubectl.rights import Acting, Refused
from clusters.models import Cluster, sharing
from console.core.live.access import session_user, wait_until_access_lost
from console.core.models import AuditEntry, Verb
from console.core.net import relaying
from console.core.net.relaying import Receive, Scope, Send, race
from console.core.values import origin

from . import calls

TAIL_LINES = 1000
# Not every image has bash.
SHELL = ["sh", "-c", "export TERM=xterm-256color; if command -v bash >/dev/null; then exec bash; fi; exec sh"]
PROTOCOLS = ["v5.channel.k8s.io", "v4.channel.k8s.io"]


async def log(scope: Scope, receive: Receive, send: Send) -> None:
    async def follow(acting: Acting) -> str:
        previous = _query_parameter(scope, "previous")
        path = _pod_path(scope, "log", follow="true", tailLines=TAIL_LINES, previous=previous)
        async with connections.call(acting.for_reading(), "GET", path, []) as response:
            if not response.is_success:
                raise await connections.read_refusal(response)
            async for chunk in response.aiter_raw():
                await send({"type": "websocket.send", "bytes": chunk})
        return "The log ends here."

    async def until_closed() -> str:
        while (await receive())["type"] != "websocket.disconnect":
            pass
        return ""

    await _serve(scope, receive, send, "view", lambda acting: race(follow(acting), until_closed()))


async def terminal(scope: Scope, receive: Receive, send: Send) -> None:
    def record(acting: Acting) -> None:
        pod = "{namespace}/{item}".format(**scope["url_route"]["kwargs"])
        with origin.coming_from(origin.Origin(origin.PAGE, relaying.client_address(scope))):
            AuditEntry.record(acting.cluster, "PodEntered", f"Opened a terminal in {pod}", actor=acting.user)

    async def attach(acting: Acting) -> str:
        await database_sync_to_async(record, thread_sensitive=False)(acting)
        path = _pod_path(scope, "exec", command=SHELL, stdin="true", stdout="true", tty="true")
        async with connections.open_websocket(acting, path, PROTOCOLS, []) as upstream:
            await connections.relay_websocket(upstream, receive, send)
        return "The session has ended."

    await _serve(scope, receive, send, "change", attach)


async def _serve(
    scope: Scope, receive: Receive, send: Send, verb: Verb, work: Callable[[Acting], Awaitable[str]]
) -> None:
    def has_access() -> bool:
        with suppress(Refused):
            return _acting(scope, verb) == acting
        return False

    async def until_access_lost() -> str:
        await wait_until_access_lost(acting.user.pk, has_access)
        return "Your access has ended."

    async def run_work() -> str:
        try:
            return await work(acting)
        except ERRORS as error:
            return explain(error, acting.connection)[1]

    await receive()
    with suppress(OSError):  # the page has been closed
        await send({"type": "websocket.accept"})  # first, since a browser cannot read a refused handshake
        try:
            acting = await database_sync_to_async(_acting, thread_sensitive=False)(scope, verb)
            cause = await race(run_work(), until_access_lost())
        except Refused as refused:
            cause = str(refused)
        await send({"type": "websocket.send", "text": cause})
        await send({"type": "websocket.close"})


def _acting(scope: Scope, verb: Verb) -> Acting:
    route = scope["url_route"]["kwargs"]
    user = session_user(scope)
    cluster = Cluster.objects.for_display().filter(pk=route["cluster"]).first()
    if not (user and cluster and sharing.can_access(user, cluster)):
        raise Refused(404, "This cluster is not open to you. You may have been signed out.")
    return rights.acting(user, cluster, route["namespace"], verb)


def _query_parameter(scope: Scope, name: str) -> str:
    return dict(parse_qsl(scope["query_string"].decode("latin-1"))).get(name, "")


def _pod_path(scope: Scope, below: str, **query: object) -> bytes:
    route = scope["url_route"]["kwargs"]
    container = _query_parameter(scope, "container")
    return calls.api_path("pods", route["namespace"], route["item"], below, container=container, **query)
