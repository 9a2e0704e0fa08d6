"""Runs the whole console, and restarts any part that dies."""

import gc
import importlib
import signal
import socket
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from django.core.management import call_command

from console.core.bootstrap import FIRST_USER
from console.environment import Environment, StartupError, command_name

from . import servers
from .children import Child, run_apart
from .preparation import prepare

PROCESSES = ("web", "worker", "watch")
READY_SECONDS = 60
# A child that keeps dying is restarted no more often than this.
RESTART_SECONDS = 1.0
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class AlreadyRunning(StartupError):
    pass


class Stopped(BaseException):
    """Ctrl-C or SIGTERM."""


class Console:
    def __init__(self, environment: Environment, children: list[Child], first_password: str | None) -> None:
        self.environment, self.children, self.first_password = environment, children, first_password

    def supervise(self, until: Callable[[], bool] = lambda: False, pause: float = 0.25) -> None:
        while not until():
            for child in self.children:
                if not child.is_alive and time.monotonic() - child.started_at > RESTART_SECONDS:
                    print(f"moorage: {child.name} ended ({child.exit_code}); starting it again", file=sys.stderr)
                    child.finish()
                    child.start()
            time.sleep(pause)

    def run_beside(self, name: str, work: Callable[[], object]) -> bool:
        """Run a job to its end while supervising, and say whether it succeeded."""
        job = Child(name, work, self.environment.run_folder, patience_seconds=2)
        job.start()
        try:
            self.supervise(until=lambda: not job.is_alive)
        finally:
            job.ask_to_stop()
            job.finish()
        return job.exit_code == 0

    def how_to_sign_in(self) -> str:
        if self.first_password:
            password = f"{self.first_password}  (shown only on this first start)"
        else:
            password = f"forgotten? `{command_name()} changepassword {FIRST_USER}` sets a new one"
        return f"  Address:   {self.environment.url}\n  User:      {FIRST_USER}\n  Password:  {password}\n"


def is_ready(environment: Environment) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"{environment.own_url}/readyz", timeout=5
        ):
            return True
    except OSError:
        return False


@contextmanager
def running_console(environment: Environment) -> Iterator[Console]:
    """Everything is stopped on the way out. Raises Stopped when a signal asks for that."""
    with ExitStack() as stack:
        if not stack.enter_context(servers.home_lock(environment, wait_seconds=2)):
            raise AlreadyRunning(f"Moorage is already running from {environment.home}.")
        _check_port(environment)
        _on_signals(_stop)
        private = servers.private_servers(environment)
        processes = [Child(name, partial(_serve, name), environment.run_folder) for name in PROCESSES]
        for process in processes:
            process.end_leftover()
        stack.enter_context(servers.running(private))
        _load_shared_code()
        password = run_apart("prepare", prepare, environment.run_folder)
        stack.callback(_stop_all, processes)
        for process in processes:
            process.start()
        console = Console(environment, [*(server.child for server in private), *processes], password)
        deadline = time.monotonic() + READY_SECONDS
        console.supervise(until=lambda: is_ready(environment) or time.monotonic() > deadline, pause=0.05)
        if time.monotonic() > deadline:
            raise StartupError(f"Moorage was not ready within {READY_SECONDS} s; the cause should be above.")
        yield console


def _serve(name: str) -> None:
    call_command(name, skip_checks=True)


def _load_shared_code() -> None:
    for module in ("console.urls", "console.asgi", "celery.apps.worker", "kombu.transport.redis"):
        importlib.import_module(module)
    gc.collect()
    gc.freeze()  # the collector would otherwise write to every shared page


def _check_port(environment: Environment) -> None:
    family = socket.AF_INET6 if ":" in environment.bind else socket.AF_INET
    deadline = time.monotonic() + 3  # the web process of a killed console takes a moment to let go
    while True:
        try:
            return socket.create_server((environment.bind, environment.port), family=family).close()
        except OSError as error:
            if time.monotonic() > deadline:
                cause = str(error.strerror).partition(" (")[0]
                raise StartupError(
                    f"Cannot listen on {environment.bind} port {environment.port}: {cause}. "
                    "Choose another with MOORAGE_PORT or MOORAGE_BIND."
                ) from None
            time.sleep(0.1)


def _on_signals(handler: Callable[..., None] | signal.Handlers) -> None:
    for number in SIGNALS:
        signal.signal(number, handler)


def _stop(*_: object) -> None:
    _on_signals(signal.SIG_IGN)  # a second Ctrl-C must not cut the shutdown short
    raise Stopped


def _stop_all(processes: list[Child]) -> None:
    for process in processes:
        process.ask_to_stop()
    for process in processes:
        process.finish()
