"""The websockets of a pod's log and terminal."""

from collections.abc import Awaitable, Callable
from functools import partial

from clusters.kube.client import ERRORS, explain
from clusters.kubectl import connections, rights
from clusters.kubectl.rights import Acting, Refused
from clusters.models import Cluster, sharing
from console.core.live import streams
from console.core.live.access import session_user
from console.core.models import Verb
from console.core.net.relaying import Receive, Scope, Send, race

from . import calls

TAIL_LINES = 1000
# Not every image has bash.
SHELL = ["sh", "-c", "export TERM=xterm-256color; if command -v bash >/dev/null; then exec bash; fi; exec sh"]
PROTOCOLS = ["v5.channel.k8s.io", "v4.channel.k8s.io"]


async def log(scope: Scope, receive: Receive, send: Send) -> None:
    async def follow(acting: Acting) -> str:
        previous = streams.query_parameter(scope, "previous")
        path = _pod_path(scope, "log", follow="true", tailLines=TAIL_LINES, previous=previous)
        async with connections.call(acting.for_reading(), "GET", path, []) as response:
            if not response.is_success:
                raise await connections.read_refusal(response)
            async for chunk in response.aiter_raw():
                await send({"type": "websocket.send", "bytes": chunk})
        return "The log ends here."

    await _serve(scope, receive, send, "view", lambda acting: race(follow(acting), streams.until_closed(receive)))


async def terminal(scope: Scope, receive: Receive, send: Send) -> None:
    async def attach(acting: Acting) -> str:
        pod = "{namespace}/{item}".format(**scope["url_route"]["kwargs"])
        await streams.audit(scope, acting.cluster, "PodEntered", f"Opened a terminal in {pod}", acting.user)
        path = _pod_path(scope, "exec", command=SHELL, stdin="true", stdout="true", tty="true")
        async with connections.open_websocket(acting, path, PROTOCOLS, []) as upstream:
            await connections.relay_websocket(upstream, receive, send)
        return "The session has ended."

    await _serve(scope, receive, send, "change", attach)


async def _serve(
    scope: Scope, receive: Receive, send: Send, verb: Verb, work: Callable[[Acting], Awaitable[str]]
) -> None:
    async def explained(acting: Acting) -> str:
        try:
            return await work(acting)
        except ERRORS as error:
            return explain(error, acting.connection)[1]

    await streams.serve(receive, send, partial(_acting, scope, verb), explained, Refused)


def _acting(scope: Scope, verb: Verb) -> Acting:
    route = scope["url_route"]["kwargs"]
    user = session_user(scope)
    cluster = Cluster.objects.for_display().filter(pk=route["cluster"]).first()
    if not (user and cluster and sharing.can_access(user, cluster)):
        raise Refused(404, "This cluster is not open to you. You may have been signed out.")
    return rights.acting(user, cluster, route["namespace"], verb)


def _pod_path(scope: Scope, below: str, **query: object) -> bytes:
    route = scope["url_route"]["kwargs"]
    container = streams.query_parameter(scope, "container")
    return calls.api_path("pods", route["namespace"], route["item"], below, container=container, **query)
