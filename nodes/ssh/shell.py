"""Runs commands on a host as root."""

import asyncio
import errno
import shlex
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Self

import asyncssh

from console.core.net import addresses, ssh
from console.core.net.ssh import UNREACHABLE
from console.core.outcomes import Failed, Retry
from nodes.host_paths import BIN, SYSTEM_PATH

REMEDIES = {
    ssh.HOST_KEY_CHANGED: "If it is a host of your own and you know why, edit the node and give the new fingerprint."
}
COMMAND_SECONDS = 120
STALL_SECONDS = 60
#: These come from the console's own disk, while reading input or storing output, and are not the host's fault.
OWN_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)
PATH = f"{BIN}:{SYSTEM_PATH}"
# Marks the start of the script's output, so that whatever a login profile prints can be dropped.
START = "--- moorage ---"
MARK_START = f"echo '{START}'; echo '{START}' >&2"
PROLOGUE = f"export PATH={PATH} LC_ALL=C; umask 022"
#: Names the node that a host belongs to, where the host can outlive its node.
OWNER_FILE = "/etc/moorage/owner"
READ_OWNER = f"cut -d ' ' -f 1 {OWNER_FILE} 2>/dev/null || true"
NOT_OURS = "The host is no longer marked as this node's, so it is left alone. Delete the node."


class CommandFailed(Failed):
    def __init__(self, output: str) -> None:
        super().__init__("CommandFailed", "\n".join(output.strip().splitlines()[-15:]))


class Shell:
    """Connects on first use. A lost connection raises Retry, and a failed command raises CommandFailed."""

    def __init__(self, target: ssh.Hop) -> None:
        self.target = target
        self._session: ssh.Session | None = None
        self._connecting = asyncio.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def run(
        self,
        script: str,
        stdin: Iterable[bytes] = (),
        seconds: float = COMMAND_SECONDS,
        *,
        as_root: bool = True,
        sink: Callable[[bytes], object] | None = None,
    ) -> str:
        """Run a script, and return its output or pass it to `sink`. Send secrets by `stdin`: `ps` shows the script."""
        command = self._command(f"{PROLOGUE}; {MARK_START}", script, as_root=as_root)
        try:
            async with await (await self.session()).connection.create_process(command, encoding=None) as process:
                await _send_input(process, stdin)
                if sink:
                    await asyncio.wait_for(_stream_output(process, sink), seconds)
                result = await asyncio.wait_for(process.wait(), seconds)
        except (asyncssh.Error, OSError) as error:
            if isinstance(error, OSError) and error.errno in OWN_DISK_ERRORS:
                raise
            raise Retry(UNREACHABLE, f"SSH to {self.target} failed: {addresses.describe_error(error)}.") from error
        if result.returncode is None:
            raise Retry(UNREACHABLE, f"SSH to {self.target} was cut in the middle of a command.")
        output, errors = _after_marker(result.stdout), _after_marker(result.stderr)
        if result.returncode and errors.strip() == NOT_OURS:
            raise Failed("NotOurs", NOT_OURS)
        if result.returncode:
            raise CommandFailed(errors or output or f"It ended with status {result.returncode}.")
        return output

    async def read(self, script: str, max_bytes: int, seconds: float = COMMAND_SECONDS) -> str:
        """Like `run`, but raise Failed once the output is too long."""
        output = bytearray()

        def collect(chunk: bytes) -> None:
            output.extend(chunk)
            if len(output) > max_bytes:
                raise Failed("TooLarge", f"Its answer is longer than the limit of {max_bytes >> 20} MiB.")

        await self.run(script, seconds=seconds, sink=collect)
        return output.decode(errors="replace")

    async def start(self, script: str, term_type: str | None = None) -> "asyncssh.SSHClientProcess[bytes]":
        """Start a script as root for a person, who sees all that it prints. It ends with the connection."""
        command = self._command(f"export PATH={PATH} LC_ALL=C.UTF-8", script, as_root=True)
        connection = (await self.session()).connection
        return await connection.create_process(command, term_type=term_type, encoding=None, stderr=asyncssh.STDOUT)

    def _command(self, prologue: str, script: str, *, as_root: bool) -> str:
        sudo = ["sudo", "-n"] if as_root and self.target.user != "root" else []
        check = owner_check(self.target) if as_root else ""
        return shlex.join([*sudo, "sh", "-ec", f"{prologue}\n{check}{script}"])

    def close(self) -> None:
        """The shell can be used again afterwards, even from another event loop."""
        if self._session:
            self._session.close()
        self._session, self._connecting = None, asyncio.Lock()

    async def session(self) -> ssh.Session:
        async with self._connecting:
            try:
                self._session = self._session or await ssh.connect(self.target)
            except ssh.SshError as error:
                outcome = Retry if error.reason == UNREACHABLE else Failed
                raise outcome(error.reason, f"{error} {REMEDIES.get(error.reason, '')}".strip()) from error
        return self._session


def owner_check(target: ssh.Hop) -> str:
    """Return the check that precedes every script, so that none runs on a host that was wiped or reassigned."""
    if not target.owner:
        return ""
    accepted = shlex.quote(target.owner) if target.is_marked else f"{shlex.quote(target.owner)} | ''"
    return f"case $({READ_OWNER}) in {accepted}) ;; *) echo {shlex.quote(NOT_OURS)} >&2; exit 1 ;; esac\n"


def _after_marker(stream: Any) -> str:
    before, marker, after = bytes(stream or b"").decode(errors="replace").partition(f"{START}\n")
    return after if marker else before


async def _stream_output(process: "asyncssh.SSHClientProcess[bytes]", sink: Callable[[bytes], object]) -> None:
    with suppress(asyncio.IncompleteReadError):  # the command did not start, and its status will say why
        await process.stdout.readuntil(f"{START}\n".encode())
        while chunk := await process.stdout.read(1 << 20):
            sink(chunk)


async def _send_input(process: "asyncssh.SSHClientProcess[bytes]", chunks: Iterable[bytes]) -> None:
    try:
        for chunk in chunks:
            process.stdin.write(chunk)
            await asyncio.wait_for(process.stdin.drain(), STALL_SECONDS)
        process.stdin.write_eof()
    except BrokenPipeError:
        pass  # the command has ended, and its status will say why
