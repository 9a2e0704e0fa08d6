"""Child processes that never outlive their parent.

They are forked and not executed, so they start in a fraction of the time and share the loaded code's memory. The parent
must therefore have no threads and no open connections.
"""

import ctypes
import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn, TypeVar

import psutil
from setproctitle import setproctitle

from console.environment import StartupError

T = TypeVar("T")
PR_SET_PDEATHSIG = 1
# A child that keeps dying is restarted no more often than this.
RESTART_SECONDS = 1.0

#: Descriptors that only the parent may hold, such as its lock.
parent_descriptors: list[int] = []


def die_with_parent(signal_number: int) -> None:
    """Have the kernel send this signal when the parent dies. The setting is lost when the process changes user."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal_number)


def redirect_output(log: Path) -> None:
    with log.open("ab") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)


class Fork:
    """A child that leads a process group. Only `end` reaps it, so its pid cannot be reused before that."""

    def __init__(self, main: Callable[[], object]) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        self.pid, self.is_reaped = os.fork(), False
        self._exit_code: int | None = None
        if not self.pid:
            _run_and_exit(main)

    @property
    def exit_code(self) -> int | None:
        if self._exit_code is None and (status := os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
            self._exit_code = status.si_status if status.si_code == os.CLD_EXITED else -status.si_status
        return self._exit_code

    def signal(self, number: int) -> None:
        if not self.is_reaped:
            os.kill(self.pid, number)

    def end(self, seconds: float) -> None:
        """Wait this long for the child, then kill it, and terminate the rest of its process group."""
        if self.is_reaped:
            return
        deadline = time.monotonic() + seconds
        while self.exit_code is None:
            if time.monotonic() > deadline:
                self.signal(signal.SIGKILL)
            time.sleep(0.005)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGTERM)
        self.is_reaped = True
        os.waitpid(self.pid, 0)


@dataclass
class Child:
    name: str
    main: Callable[[], object]
    pid_folder: Path
    stop_signal: int = signal.SIGTERM
    grace_seconds: float = 5
    started_at: float = 0
    #: The one descriptor of `parent_descriptors` that this child keeps open.
    kept_descriptor: int | None = None
    process: Fork | None = field(default=None, repr=False)

    @property
    def is_alive(self) -> bool:
        return self.process is not None and self.process.exit_code is None

    @property
    def exit_code(self) -> int | None:
        return self.process.exit_code if self.process else None

    def start(self) -> None:
        self.finish()
        self.kill_orphan()
        self.process = Fork(self._run_as_child)
        self.started_at = time.monotonic()
        self._pid_file.write_text(
            f"{self.process.pid}\n{_start_time(psutil.Process(self.process.pid))}\n{_boot_id()}\n"
        )

    def request_stop(self) -> None:
        if self.process:
            self.process.signal(self.stop_signal)

    def finish(self) -> None:
        """Wait for the child to exit, and terminate whatever it had started."""
        if self.process and not self.process.is_reaped:
            self.process.end(self.grace_seconds)
            self._pid_file.unlink(missing_ok=True)

    def kill_orphan(self) -> None:
        """Stop the child of an earlier parent that was killed, if that child is still running.

        Another process reaps the orphan, so its pid may be reused. psutil checks the start time before each signal.
        """
        orphan = self._orphan()
        if not orphan:
            return
        group = _group_of(orphan)
        with suppress(psutil.NoSuchProcess):
            orphan.send_signal(self.stop_signal)
            deadline = time.monotonic() + self.grace_seconds
            while orphan.is_running() and orphan.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.02)
            orphan.kill()
        for member in group:
            with suppress(psutil.Error):
                member.terminate()

    def _orphan(self) -> psutil.Process | None:
        with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
            pid, started, *boot = self._pid_file.read_text().split()
            # A pid file of an older release has no boot id. It is from this boot if it was written since.
            is_of_this_boot = boot == [_boot_id()] if boot else self._pid_file.stat().st_mtime > psutil.boot_time()
            if is_of_this_boot and _start_time(process := psutil.Process(int(pid))) == started:
                return process
        return None

    @property
    def _pid_file(self) -> Path:
        return self.pid_folder / f"{self.name}.pid"

    def _run_as_child(self) -> None:
        os.setpgid(0, 0)  # Ctrl-C reaches only the parent, which stops its children in order
        die_with_parent(self.stop_signal)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        for descriptor in parent_descriptors:
            if descriptor != self.kept_descriptor:
                os.close(descriptor)
        multiprocessing.current_process().name = self.name  # each log line shows this
        setproctitle(f"moorage {self.name}")
        try:
            self.main()
        except StartupError as error:
            sys.exit(f"moorage: {error}")


def run_in_child(name: str, work: Callable[[], T], pid_folder: Path) -> T:
    """Do one piece of work in a child, so that the connections and threads it opens stay out of this process."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def main() -> None:
        try:
            sender.send(work())
        except StartupError as error:
            sender.send(error)

    child = Child(name, main, pid_folder, grace_seconds=2)
    child.start()
    sender.close()
    try:
        result = receiver.recv()
    except EOFError:
        raise StartupError(f"The step '{name}' failed; its error is above.") from None
    finally:
        child.request_stop()
        child.finish()
    if isinstance(result, StartupError):
        raise result
    return result


def _run_and_exit(main: Callable[[], object]) -> NoReturn:
    """Run `main` and exit. Whatever it raises, this never returns into the parent's code."""
    code = 1
    try:
        sys.stdin = Path(os.devnull).open()  # noqa: SIM115
        main()
        code = 0
    except SystemExit as exit_request:
        if isinstance(exit_request.code, int | None):
            code = exit_request.code or 0
        else:
            print(exit_request.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        finally:
            os._exit(code)


def _start_time(process: psutil.Process) -> str:
    # Seconds since boot, which a change of the clock leaves alone.
    return f"{process.create_time() - psutil.boot_time():.2f}"


def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def _group_of(leader: psutil.Process) -> list[psutil.Process]:
    """List the other members of a process group. None if the leader exits meanwhile, since its pid may be reused."""
    members = []
    for process in psutil.process_iter():
        with suppress(ProcessLookupError):
            if process != leader and os.getpgid(process.pid) == leader.pid:
                members.append(process)
    return members if leader.is_running() else []
