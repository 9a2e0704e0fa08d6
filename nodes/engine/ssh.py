"""Runs commands on a host as root."""

import asyncio
import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field

import asyncssh

from console.core import addresses
from console.core.reconcile.outcomes import Failed, Retry

UNREACHABLE = "HostUnreachable"
CONNECT_SECONDS = 10
COMMAND_SECONDS = 120
STALL_SECONDS = 60
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# AES-GCM first: with hardware support it copies binaries several times faster than ChaCha20.
CIPHERS = "^aes128-gcm@openssh.com,aes256-gcm@openssh.com"


@dataclass(frozen=True)
class Target:
    address: str
    port: int
    user: str
    key: str = field(repr=False)
    host_key: str
    trusted: bool


class CommandFailed(Failed):
    def __init__(self, output: str) -> None:
        super().__init__("CommandFailed", "\n".join(output.strip().splitlines()[-15:]))


class Shell:
    """Connects on first use. A lost connection is a Retry; a command that fails is a failure."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._connection: asyncssh.SSHClientConnection | None = None
        self._connecting = asyncio.Lock()

    async def run(self, script: str, stdin: Iterable[bytes] = (), seconds: float = COMMAND_SECONDS) -> str:
        """The script is visible in the host's process list, so secrets go through `stdin`."""
        sudo = [] if self.target.user == "root" else ["sudo", "-n"]
        command = shlex.join([*sudo, "sh", "-ec", f"export PATH={PATH} LC_ALL=C\n{script}"])
        try:
            async with await (await self._connect()).create_process(command, encoding=None) as process:
                await _feed(process, stdin)
                result = await asyncio.wait_for(process.wait(), seconds)
        except (asyncssh.Error, OSError) as error:
            cause = "it timed out" if isinstance(error, TimeoutError) else _plain(error)
            raise Retry(UNREACHABLE, f"SSH to {self.target.address} failed: {cause}.") from error
        if result.returncode is None:
            raise Retry(UNREACHABLE, f"SSH to {self.target.address} was cut in the middle of a command.")
        output, errors = (bytes(each or b"").decode(errors="replace") for each in (result.stdout, result.stderr))  # type: ignore[arg-type]
        if result.returncode:
            raise CommandFailed(errors or output or f"It ended with status {result.returncode}.")
        return output

    def close(self) -> None:
        if self._connection:
            self._connection.abort()

    async def _connect(self) -> asyncssh.SSHClientConnection:
        async with self._connecting:
            self._connection = self._connection or await _dial(self.target)
        return self._connection


async def _dial(target: Target) -> asyncssh.SSHClientConnection:
    try:
        [address, *_] = await addresses.resolve(target.address, target.port, trusted=target.trusted)
        return await asyncssh.connect(
            address,
            target.port,
            username=target.user,
            client_keys=[asyncssh.import_private_key(target.key)],
            known_hosts=([asyncssh.import_public_key(target.host_key)], [], []),
            # Nothing of the console's own: no ~/.ssh, no agent, no Kerberos.
            config=None,
            agent_path=None,
            gss_host=None,
            x509_trusted_certs=None,
            preferred_auth="publickey",
            encryption_algs=CIPHERS,
            compression_algs=None,
            connect_timeout=CONNECT_SECONDS,
            keepalive_interval=5,
        )
    except addresses.AddressRefused as refusal:
        raise Failed("AddressRefused", str(refusal)) from None
    except asyncssh.HostKeyNotVerifiable:
        raise Failed("HostKeyChanged", f"{target.address} does not have the host key that was pinned for it.") from None
    except asyncssh.PermissionDenied:
        raise Failed("LoginRefused", f"{target.address} refused the key of the user '{target.user}'.") from None


async def _feed(process: "asyncssh.SSHClientProcess[bytes]", chunks: Iterable[bytes]) -> None:
    try:
        for chunk in chunks:
            process.stdin.write(chunk)
            await asyncio.wait_for(process.stdin.drain(), STALL_SECONDS)
        process.stdin.write_eof()
    except BrokenPipeError:
        pass  # the command has ended, and its status will say why


def _plain(error: Exception) -> str:
    return os.strerror(error.errno).lower() if isinstance(error, OSError) and error.errno else str(error).rstrip(".")
