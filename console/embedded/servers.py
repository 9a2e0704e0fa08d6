"""Starts and stops the private servers, under the lock that keeps a home to one console."""

import fcntl
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from console.core.programs import conda
from console.environment import Environment, StartupError, private_folder

from . import children
from .postgres import Postgres
from .valkey import Valkey

Server = Postgres | Valkey
START_SECONDS = 120


@contextmanager
def home_lock(environment: Environment, wait_seconds: float = 0) -> Iterator[bool]:
    """Says whether the lock was won. The kernel frees it when its holder dies."""
    private_folder(environment.home)
    descriptor = os.open(private_folder(environment.run_folder) / "lock", os.O_CREAT | os.O_RDWR, 0o600)
    children.parents_own.append(descriptor)
    deadline = time.monotonic() + wait_seconds
    try:
        while not (won := _try_lock(descriptor)) and time.monotonic() < deadline:
            time.sleep(0.05)
        yield won
    finally:
        children.parents_own.remove(descriptor)
        os.close(descriptor)


def private_servers(environment: Environment) -> list[Server]:
    postgres = [] if environment.external_database else [Postgres(environment)]
    return [*postgres, *([] if environment.external_broker else [Valkey(environment)])]


@contextmanager
def running(servers: list[Server]) -> Iterator[None]:
    with ExitStack() as stack:
        for server in servers:
            if not conda.is_installed(server.programs):
                print(f"Fetching {server.programs.name} from conda-forge ...", file=sys.stderr)
            try:
                server.prepare()
            except conda.FetchError as error:
                raise StartupError(str(error)) from error
            stack.callback(server.child.finish)
            stack.callback(server.child.ask_to_stop)
            server.child.start()
        for server in servers:
            _await(server, own=True)
        yield


@contextmanager
def borrowed_servers(environment: Environment) -> Iterator[None]:
    """For a short command: the running console's servers, or else the same ones started for it."""
    servers = private_servers(environment)
    with ExitStack() as stack:
        is_down = stack.enter_context(home_lock(environment)) if servers else False
        if is_down:
            stack.enter_context(running(servers))
            stack.callback(_disconnect)
        else:
            for server in servers:
                _await(server, own=False)
        yield


def _disconnect() -> None:
    from django.conf import settings
    from django.db import connection

    if settings.configured:
        connection.close()
        connection.close_pool()  # type: ignore[attr-defined]


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _await(server: Server, *, own: bool) -> None:
    deadline, restarts_left = time.monotonic() + START_SECONDS, 5
    while not server.answers():
        has_died = own and not server.child.is_alive
        if time.monotonic() > deadline or (has_died and not restarts_left):
            log = server.log.read_text(errors="replace") if server.log.exists() else ""
            tail = "\n".join(log.splitlines()[-8:])
            raise StartupError(f"{server.name} did not start. The end of {server.log}:\n{tail}")
        if has_died:  # after a crash, the old server's processes can hold its memory for a moment
            restarts_left -= 1
            time.sleep(0.5)
            server.child.start()
        time.sleep(0.02)
