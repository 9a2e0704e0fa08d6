"""Tunnels connections to an API server through SSH bastions."""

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


class Tunnels:
    """Holds one SSH session for each bastion, which all streams through that bastion share."""

    def __init__(self) -> None:
        self._sessions: dict[ssh.Hop, ssh.Session] = {}
        self._lock = asyncio.Lock()

    async def open_stream(self, bastion: ssh.Hop, host: str, port: int) -> httpcore.AsyncNetworkStream:
        async with self._lock:
            if bastion not in self._sessions or self._sessions[bastion].connection.is_closed():
                self._sessions[bastion] = await ssh.connect(bastion, is_bastion=True)
        try:
            async with asyncio.timeout(ssh.CONNECT_SECONDS):
                remote_reader, remote_writer = await self._sessions[bastion].connection.open_connection(host, port)
        except (asyncssh.Error, OSError) as error:
            cause = addresses.describe_error(error)
            raise ssh.SshError("Unreachable", f"The bastion {bastion} cannot reach {host}:{port}: {cause}.") from error
        # A socket pair, because other users of this machine could connect to a forwarded port.
        relay_end, client_end = socket.socketpair()
        local_reader, local_writer = await asyncio.open_unix_connection(sock=relay_end)
        for copy in (_relay(local_reader, remote_writer), _relay(remote_reader, local_writer)):
            task = asyncio.create_task(copy)
            _relays.add(task)
            task.add_done_callback(_relays.discard)
        return AnyIOStream(await UNIXSocketStream.from_socket(client_end))

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()


async def _relay(reader: Any, writer: Any) -> None:
    try:
        with suppress(asyncssh.Error, OSError):
            while chunk := await reader.read(CHUNK_BYTES):
                writer.write(chunk)
                await writer.drain()
    finally:
        writer.close()
