"""A shell in a sandbox with no network. Its programs share a loopback, and the console only reads what they print."""

import asyncio
import secrets
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE

from console.core.programs import sandbox
from nodes.engine.snapshots.verification import limited_command, sandbox_prefix
from nodes.host_paths import CONFIG

MAX_OUTPUT_BYTES = 256 << 20
MAX_ERROR_BYTES = 200_000


class WorkspaceError(Exception):
    """The shell has ended, or a program printed too much."""


@dataclass(frozen=True)
class Result:
    succeeded: bool
    output: bytes
    errors: str


class Workspace:
    def __init__(self, shell: asyncio.subprocess.Process) -> None:
        self.shell = shell
        self.marker = secrets.token_hex(16)

    async def run(self, *command: object) -> Result:
        words, end = shlex.join(map(str, command)), f"printf %s {self.marker}"
        report = f"{end}; echo $status; head -c {MAX_ERROR_BYTES} errors; {end}"
        await self._send(f"{words} </dev/null 2>errors; status=$?; {report}")
        output, rest = await self._read(), await self._read()
        status, _, errors = rest.decode(errors="replace").partition("\n")
        return Result(status == "0", output, errors)

    async def start(self, name: str, *command: object) -> None:
        await self._send(f"({shlex.join(map(str, command))} </dev/null >{name}.log 2>&1; touch {name}.ended) &")

    async def last_words(self, name: str) -> str | None:
        """Return the end of a started program's log if it has ended, or else None."""
        result = await self.run("sh", "-c", f"test -e {name}.ended && tail -c {MAX_ERROR_BYTES} {name}.log")
        return result.output.decode(errors="replace") if result.succeeded else None

    async def _send(self, line: str) -> None:
        assert self.shell.stdin
        self.shell.stdin.write(f"{line}\n".encode())
        try:
            await self.shell.stdin.drain()
        except ConnectionError:
            raise WorkspaceError("Its sandbox has ended.") from None

    async def _read(self) -> bytes:
        assert self.shell.stdout
        try:
            return (await self.shell.stdout.readuntil(self.marker.encode())).removesuffix(self.marker.encode())
        except asyncio.IncompleteReadError:
            raise WorkspaceError("Its sandbox has ended.") from None
        except asyncio.LimitOverrunError:
            raise WorkspaceError(f"An answer was longer than {MAX_OUTPUT_BYTES >> 20} MiB.") from None


@asynccontextmanager
async def opened(folder: Path, programs: Sequence[Path]) -> AsyncIterator[Workspace]:
    """The folder's `config` appears where a host has Moorage's files. All its programs end with the block."""
    prefix = [*await sandbox_prefix(folder, programs), "--ro-bind", str(folder / "config"), CONFIG]
    shell = await asyncio.create_subprocess_exec(
        *limited_command(prefix, "sh"),
        env={"PATH": sandbox.PATH, "HOME": "/tmp"},
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        limit=MAX_OUTPUT_BYTES,
    )
    try:
        yield Workspace(shell)
    finally:
        if shell.returncode is None:
            shell.kill()
        await shell.communicate()
