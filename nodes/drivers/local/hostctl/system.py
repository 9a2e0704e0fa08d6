"""Commands, locks and processes on this machine."""

import fcntl
import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


class HostError(Exception):
    """A failure whose message can be shown to users."""


def run(*command: str | Path, stdin: str = "") -> str:
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, errors="replace")
    if result.returncode:
        tail = "\n".join(result.stderr.strip().splitlines()[-12:])
        raise HostError(f"`{' '.join(map(str, command[:4]))}` failed: {tail}")
    return result.stdout


def succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def identify(pid: int) -> str:
    """Returns an ID for a running process that no later process will share, or an empty string if it has ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return ""
    state, start_time = fields[0], fields[19]
    return "" if state == "Z" else f"{pid}:{start_time}:{boot_id()}"


def is_alive(process: str) -> bool:
    return bool(process) and identify(int(process.partition(":")[0])) == process


def kill(process: str) -> None:
    if is_alive(process):
        with suppress(ProcessLookupError):
            os.kill(int(process.partition(":")[0]), signal.SIGKILL)
