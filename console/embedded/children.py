"""Child processes that never outlive their parent.

They are forked, not started afresh: they are up in a fraction of the time and share the loaded code's memory.
So the parent must have no threads and no open connections.
"""

import ctypes
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import TypeVar

import psutil
from setproctitle import setproctitle

from console.environment import StartupError

T = TypeVar("T")
_fork = multiprocessing.get_context("fork")
PR_SET_PDEATHSIG = 1
# A child that keeps dying is restarted no more often than this.
RESTART_SECONDS = 1.0

#: Descriptors that only the parent may hold, such as its lock.
parents_own: list[int] = []


def die_with_parent(signal_number: int) -> None:
    """The kernel forgets this when the process changes user."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal_number)


@dataclass
class Child:
    name: str
    main: Callable[[], object]
    pid_folder: Path
    stop_signal: int = signal.SIGTERM
    patience_seconds: float = 5
    started_at: float = 0
    #: The one of `parents_own` that it is given.
    keeps: int | None = None
    process: BaseProcess | None = field(default=None, repr=False)

    @property
    def is_alive(self) -> bool:
        return self.process is not None and self.process.is_alive()

    @property
    def exit_code(self) -> int | None:
        return self.process.exitcode if self.process else None

    def start(self) -> None:
        self.end_leftover()
        sys.stdout.flush()
        self.process = _fork.Process(target=self._become, name=self.name)
        self.process.start()
        self.started_at = time.monotonic()
        self._pid_file.write_text(f"{self.process.pid}\n{_identity(psutil.Process(self.process.pid))}\n")

    def ask_to_stop(self) -> None:
        if self.process and self.process.pid and self.is_alive:
            os.kill(self.process.pid, self.stop_signal)

    def finish(self) -> None:
        """Wait for it to end, and end whatever it had started."""
        if not (self.process and self.process.pid):
            return
        self.process.join(self.patience_seconds)
        self.process.kill()
        self.process.join()
        _end_group(self.process.pid)
        self._pid_file.unlink(missing_ok=True)

    def end_leftover(self) -> None:
        """End the child of an earlier parent that was killed, if it is still on its way out."""
        with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
            pid, identity = self._pid_file.read_text().split()
            leftover = psutil.Process(int(pid))
            if _identity(leftover) == identity:
                leftover.send_signal(self.stop_signal)
                deadline = time.monotonic() + self.patience_seconds
                while leftover.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                    time.sleep(0.02)
                leftover.kill()
                _end_group(leftover.pid)

    @property
    def _pid_file(self) -> Path:
        return self.pid_folder / f"{self.name}.pid"

    def _become(self) -> None:
        os.setpgid(0, 0)  # Ctrl-C reaches only the parent, which stops its children in order
        die_with_parent(self.stop_signal)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        for descriptor in parents_own:
            if descriptor != self.keeps:
                os.close(descriptor)
        setproctitle(f"moorage {self.name}")
        try:
            self.main()
        except StartupError as error:
            sys.exit(f"moorage: {error}")


def run_apart(name: str, work: Callable[[], T], pid_folder: Path) -> T:
    """Do one piece of work in a child, so that the connections and threads it opens stay out of this process."""
    receiver, sender = _fork.Pipe(duplex=False)

    def main() -> None:
        try:
            sender.send(work())
        except StartupError as error:
            sender.send(error)

    child = Child(name, main, pid_folder, patience_seconds=2)
    child.start()
    sender.close()
    try:
        result = receiver.recv()
    except EOFError:
        raise StartupError(f"The step '{name}' failed; its error is above.") from None
    finally:
        child.ask_to_stop()
        child.finish()
    if isinstance(result, StartupError):
        raise result
    return result


def _identity(process: psutil.Process) -> str:
    # Seconds since boot, which a change of the clock leaves alone.
    return f"{process.create_time() - psutil.boot_time():.2f}"


def _end_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGTERM)
