"""Starts and stops the private servers, under the lock that allows only one console in a home."""

import fcntl
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from console.core.programs import conda
from console.environment import Environment, StartupError, private_folder

from . import children
from .postgres import Postgres
from .valkey import Valkey

Server = Postgres | Valkey
START_SECONDS = 120
LOG_FILES = ("postgres.log", "valkey.log", "registry.log")
MAX_LOG_BYTES = 10 << 20


@contextmanager
def home_lock(environment: Environment, wait_seconds: float = 0) -> Iterator[bool]:
    """Yield whether the lock was acquired. The kernel releases it when its holder dies."""
    private_folder(environment.home)
    descriptor = os.open(private_folder(environment.run_folder) / "lock", os.O_CREAT | os.O_RDWR, 0o600)
    children.parent_descriptors.append(descriptor)
    deadline = time.monotonic() + wait_seconds
    try:
        while not (is_acquired := _try_lock(descriptor)) and time.monotonic() < deadline:
            time.sleep(0.05)
        yield is_acquired
    finally:
        children.parent_descriptors.remove(descriptor)
        os.close(descriptor)


def private_servers(environment: Environment) -> list[Server]:
    servers: list[Server] = []
    if not environment.external_database:
        servers.append(Postgres(environment))
    if not environment.external_broker:
        servers.append(Valkey(environment))
    return servers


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
            stack.callback(server.child.request_stop)
            server.child.start()
        for server in servers:
            _wait_until_up(server, own=True)
        yield


@contextmanager
def ensure_servers(environment: Environment) -> Iterator[None]:
    """Provide the servers for a short command: use the running console's, or else start them for the block."""
    servers = private_servers(environment)
    with ExitStack() as stack:
        is_console_down = bool(servers) and stack.enter_context(home_lock(environment))
        if is_console_down:
            stack.enter_context(running(servers))
            stack.callback(_disconnect)
        else:
            for server in servers:
                _wait_until_up(server, own=False)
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


def _wait_until_up(server: Server, *, own: bool) -> None:
    deadline, restarts_left = time.monotonic() + START_SECONDS, 5
    while not server.is_up():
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


def rotate_logs(home: Path) -> None:
    """Keep the servers' logs from filling the disk. Each is copied and truncated, since its server holds it open."""
    for log in (home / name for name in LOG_FILES):
        with suppress(OSError):
            if log.stat().st_size > MAX_LOG_BYTES:
                shutil.copyfile(log, f"{log}.1")
                os.truncate(log, 0)
