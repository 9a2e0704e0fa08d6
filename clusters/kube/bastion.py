"""Carries a connection to an API server through an SSH bastion."""

import asyncio
import socket
from contextlib import suppress
from typing import Any

import asyncssh
import httpcore2 as httpcore
from anyio.abc import UNIXSocketStream
from httpcore2._backends.anyio import AnyIOStream

from console.core.net import addresses, ssh

CHUNK_BYTES = 1 << 16
# The event loop holds tasks only weakly.
_relays: set[asyncio.Task[None]] = set()


async def open_stream(session: ssh.Session, bastion: ssh.Hop, host: str, port: int) -> httpcore.AsyncNetworkStream:
    """Over a socket pair and not a forwarded port, which others on this machine could use."""
    try:
        far = await asyncio.wait_for(session.connection.open_connection(host, port), ssh.CONNECT_SECONDS)
    except (asyncssh.Error, OSError) as error:
        cause = addresses.describe_error(error)
        raise ssh.SshError("Unreachable", f"The bastion {bastion} cannot reach {host}:{port}: {cause}.") from error
    ours, theirs = socket.socketpair()
    near = await asyncio.open_unix_connection(sock=ours)
    for reader, writer in ((near[0], far[1]), (far[0], near[1])):
        _relays.add(relay := asyncio.create_task(_relay(reader, writer)))
        relay.add_done_callback(_relays.discard)
    return AnyIOStream(await UNIXSocketStream.from_socket(theirs))


async def _relay(reader: Any, writer: Any) -> None:
    try:
        with suppress(asyncssh.Error, OSError):
            while chunk := await reader.read(CHUNK_BYTES):
                writer.write(chunk)
                await writer.drain()
    finally:
        writer.close()
