"""The websockets of a unit's log and of a host's terminal."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import asyncssh
from django.urls import path

from console.core.live import streams
from console.core.live.access import session_user
from console.core.models import User
from console.core.net.relaying import Receive, Scope, Send, race
from console.core.net.ssh import Hop
from console.core.outcomes import Outcome
from console.core.values.problems import Conflict
from nodes.models import Node
from nodes.ssh.shell import Shell
from nodes.support import journal

from . import access

#: The first byte of a terminal's message.
INPUT, OUTPUT, SIZE = b"\0", b"\1", b"\4"
LOGIN_SHELL = "cd; if command -v bash >/dev/null; then exec bash; fi; exec sh"
CHUNK_BYTES = 1 << 16
LOST = "The connection to the host was lost."


@dataclass(frozen=True)
class Visit:
    user: User
    node: Node
    hop: Hop = field(compare=False)


async def log(scope: Scope, receive: Receive, send: Send) -> None:
    unit = streams.query_parameter(scope, "unit")

    def require(user: User | None, node: Node | None) -> None:
        if unit not in access.require_units(user, node):
            raise Conflict("Moorage runs no such unit on this host.")

    async def follow(visit: Visit, shell: Shell) -> str:
        await streams.audit(scope, visit.node, "JournalRead", f"Followed the log of {unit}", visit.user)
        process = await shell.start(f"exec {journal.command(unit, journal.DEFAULT_LINES, '--follow')}")
        return await race(_copy_output(process, send, b"", "The log ends here."), streams.until_closed(receive))

    await _serve(scope, receive, send, require, follow)


async def terminal(scope: Scope, receive: Receive, send: Send) -> None:
    async def attach(visit: Visit, shell: Shell) -> str:
        await streams.audit(scope, visit.node, "HostEntered", "Opened a root terminal on the host", visit.user)
        try:
            process = await shell.start(LOGIN_SHELL, term_type="xterm-256color")
            output = _copy_output(process, send, OUTPUT, "The session has ended.")
            return await race(output, _copy_input(process, receive))
        finally:
            await streams.audit(scope, visit.node, "HostLeft", "Closed the terminal on the host", visit.user)

    await _serve(scope, receive, send, access.require_terminal, attach)


async def _serve(
    scope: Scope,
    receive: Receive,
    send: Send,
    require: Callable[[User | None, Node | None], None],
    work: Callable[[Visit, Shell], Awaitable[str]],
) -> None:
    def admit() -> Visit:
        user, node = (
            session_user(scope),
            Node.objects.for_display().filter(pk=scope["url_route"]["kwargs"]["uid"]).first(),
        )
        require(user, node)
        assert user and node
        return Visit(user, node, node.hop)

    async def on_host(visit: Visit) -> str:
        try:
            with Shell(visit.hop) as shell:
                return await work(visit, shell)
        except Outcome as outcome:
            return outcome.message
        except asyncssh.Error:
            return LOST

    await streams.serve(receive, send, admit, on_host, Conflict)


async def _copy_output(process: Any, send: Send, channel: bytes, ending: str) -> str:
    while chunk := await process.stdout.read(CHUNK_BYTES):
        await send({"type": "websocket.send", "bytes": channel + chunk})
    return ending


async def _copy_input(process: Any, receive: Receive) -> str:
    while (message := await receive())["type"] != "websocket.disconnect":
        data = message.get("bytes") or b""
        with suppress(BrokenPipeError, ValueError, KeyError, TypeError):  # the shell has ended, or a malformed size
            if data[:1] == INPUT:
                process.stdin.write(data[1:])
                await process.stdin.drain()
            elif data[:1] == SIZE:
                size = json.loads(data[1:200])
                process.change_terminal_size(*(int(min(max(size[side], 1), 1000)) for side in ("Width", "Height")))
    return ""


def routes() -> list[Any]:
    handlers: dict[str, Any] = {"log": log, "terminal": terminal}
    return [path(f"live/hosts/<uuid:uid>/{name}/", handler) for name, handler in handlers.items()]
