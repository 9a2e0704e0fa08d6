"""Runs the whole console, and restarts any process that dies."""

import gc
import importlib
import signal
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from django.core.management import call_command

from clusters import registry
from clusters.pki import console_keys
from console.core.ops.bootstrap import FIRST_USER
from console.environment import Environment, StartupError, command_name

from . import ports, servers
from .children import RESTART_SECONDS, Child, run_in_child
from .edge import OnDemandListener
from .preparation import prepare
from .registry import PrivateRegistry

PROCESSES = ("web", "worker", "watch")
READY_SECONDS = 60
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class AlreadyRunning(StartupError):
    pass


class Stopped(BaseException):
    """Raised on Ctrl-C, SIGTERM or SIGHUP."""


class Console:
    def __init__(self, environment: Environment, children: list[Child], password: str | None, has_tls: bool) -> None:
        self.environment, self.children, self.first_password, self.has_tls = environment, children, password, has_tls
        self.edge: OnDemandListener | None = None

    def supervise(self, until: Callable[[], bool] = lambda: False, pause: float = 0.25) -> None:
        while not until():
            for child in self.children:
                if not child.is_alive and time.monotonic() - child.started_at > RESTART_SECONDS:
                    print(f"moorage: {child.name} ended ({child.exit_code}); starting it again", file=sys.stderr)
                    child.finish()
                    child.start()
            if self.edge:
                self.edge.poll()
            servers.rotate_logs(self.environment.home)
            time.sleep(pause)

    def run_job(self, name: str, work: Callable[[], object]) -> bool:
        """Run a job to its end while supervising, and say whether it succeeded."""
        job = Child(name, work, self.environment.run_folder, grace_seconds=2)
        job.start()
        try:
            self.supervise(until=lambda: not job.is_alive)
        finally:
            job.request_stop()
            job.finish()
        return job.exit_code == 0

    def how_to_sign_in(self) -> str:
        if self.first_password:
            password = f"{self.first_password}  (shown only on this first start)"
        else:
            password = f"forgotten? `{command_name()} changepassword {FIRST_USER}` sets a new one"
        lines = {"Address": self.environment.url, **self._secure_addresses(), "User": FIRST_USER, "Password": password}
        return "".join(f"  {f'{title}:':<11}{text}\n" for title, text in lines.items())

    def _secure_addresses(self) -> dict[str, str]:
        if not self.has_tls:
            return {}
        tls, current = self.environment.tls, registry.current()
        authority = "" if tls.certificate else f"  (its authority is at {self.environment.url}/ca.crt)"
        return {"TLS": tls.url + authority, **({"Registry": current.name} if current else {})}


def is_ready(environment: Environment) -> bool:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with without_proxy.open(f"{environment.own_url}/readyz", timeout=5):
            return True
    except OSError:
        return False


@contextmanager
def running_console(environment: Environment) -> Iterator[Console]:
    """Start the console, and stop it when the block ends. Raises Stopped on a signal."""
    with ExitStack() as stack:
        if not stack.enter_context(servers.home_lock(environment, wait_seconds=2)):
            raise AlreadyRunning(f"Moorage is already running from {environment.home}.")
        has_tls = ports.check(environment)
        console_keys.check_settings()
        _on_signals(_stop)
        private = servers.private_servers(environment)
        processes = [Child(name, partial(_serve, name), environment.run_folder) for name in PROCESSES]
        private_registry = PrivateRegistry(environment)
        if private_registry.is_wanted:
            processes.insert(0, private_registry.child)
        edge = OnDemandListener(environment)
        for process in (*processes, edge.child):
            process.kill_orphan()
        stack.enter_context(servers.running(private))
        _load_shared_code()
        password = run_in_child("prepare", prepare, environment.run_folder)
        stack.callback(_stop_all, [*processes, edge.child])
        for process in processes:
            process.start()
        console = Console(environment, [*(server.child for server in private), *processes], password, has_tls)
        deadline = time.monotonic() + READY_SECONDS
        console.supervise(until=lambda: is_ready(environment) or time.monotonic() > deadline, pause=0.05)
        if time.monotonic() > deadline:
            raise StartupError(f"Moorage was not ready within {READY_SECONDS} s; the cause should be above.")
        if private_registry.is_wanted:
            private_registry.await_start()
        console.edge = edge  # only now, so that it never takes a port that the web process was given
        edge.poll()
        yield console


def _serve(name: str) -> None:
    call_command(name, skip_checks=True)


def _load_shared_code() -> None:
    for module in ("console.urls", "console.asgi", "celery.apps.worker", "kombu.transport.redis"):
        importlib.import_module(module)
    gc.collect()
    gc.freeze()  # the collector would otherwise write to every shared page


def _on_signals(handler: Callable[..., None] | signal.Handlers) -> None:
    for number in SIGNALS:
        signal.signal(number, handler)


def _stop(*_: object) -> None:
    _on_signals(signal.SIG_IGN)  # a second Ctrl-C must not cut the shutdown short
    raise Stopped


def _stop_all(processes: list[Child]) -> None:
    for process in processes:
        process.request_stop()
    for process in processes:
        process.finish()
