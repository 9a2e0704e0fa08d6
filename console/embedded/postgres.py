"""A private PostgreSQL that listens only on a unix socket."""

import os
import pwd
import shutil
import signal
import subprocess
from functools import cached_property
from pathlib import Path

import psycopg

from console.core.programs import conda
from console.environment import SYSTEM_CACHE, Environment, StartupError

from .children import Child, die_with_parent, redirect_output

# A data folder opens only under the major version that made it.
MAJOR = 18
ACCOUNT = "moorage-postgres"
SETTINGS = {"listen_addresses": "", "shared_buffers": "32MB", "max_connections": 200, "io_method": "sync", "jit": "off"}
FAST_SHUTDOWN = signal.SIGINT


class Postgres:
    """PostgreSQL refuses to run as root, so for root it runs under a system account.

    That account cannot enter the home. It inherits open descriptors of its two folders, and reaches them through /proc.
    """

    name = "postgres"

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.folder = environment.home / "postgres"
        self.socket_folder = environment.run_folder / "postgres"
        self.log = environment.home / "postgres.log"
        self.child = Child(self.name, self._serve, environment.run_folder, FAST_SHUTDOWN, grace_seconds=20)

    @cached_property
    def programs(self) -> Path:
        cache = self.environment.cache
        if os.geteuid() == 0 and not _is_world_searchable(cache):
            cache = SYSTEM_CACHE
        return cache / "programs" / f"postgresql-{MAJOR}"

    @cached_property
    def account(self) -> pwd.struct_passwd | None:
        if os.geteuid() != 0:
            return None
        try:
            return pwd.getpwnam(ACCOUNT)
        except KeyError:
            options = ["--system", "--no-create-home", "--home-dir=/nonexistent", "--shell=/bin/false"]
            subprocess.run(["/usr/sbin/useradd", *options, ACCOUNT], check=True)
            return pwd.getpwnam(ACCOUNT)

    def prepare(self) -> None:
        conda.install(self.programs, [f"postgresql {MAJOR}.*"], dependencies=True)
        for folder in (self.folder, self.socket_folder):
            folder.mkdir(mode=0o700, exist_ok=True)
            if self.account:
                os.chown(folder, self.account.pw_uid, self.account.pw_gid)

    def is_up(self) -> bool:
        try:
            with psycopg.connect(self.environment.database_url, dbname="postgres", autocommit=True) as server:
                if not server.execute("SELECT FROM pg_database WHERE datname = 'moorage'").rowcount:
                    server.execute("CREATE DATABASE moorage")
        except psycopg.OperationalError:
            return False
        return True

    def _serve(self) -> None:
        redirect_output(self.log)
        folder, sockets, programs = (
            _inherited_path(self.folder),
            _inherited_path(self.socket_folder),
            self.programs / "bin",
        )
        if self.account:
            os.setgroups([])
            os.setgid(self.account.pw_gid)
            os.setuid(self.account.pw_uid)
            die_with_parent(FAST_SHUTDOWN)
        os.chdir("/")
        data = folder / str(MAJOR)
        if not data.exists():
            _initialise(programs, data)
        options = [f"--{key}={value}" for key, value in {**SETTINGS, "unix_socket_directories": sockets}.items()]
        os.execve(programs / "postgres", [str(programs / "postgres"), "-D", str(data), *options], {"LC_ALL": "C"})


def _initialise(programs: Path, data: Path) -> None:
    partial = data.with_name("partial")
    shutil.rmtree(partial, ignore_errors=True)
    # Trust is safe here: only this account and root can reach the socket's folder.
    options = ["--username=moorage", "--auth=trust", "--encoding=UTF8", "--locale=C"]
    unicode = ["--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
    if subprocess.run([programs / "initdb", *options, *unicode, partial], close_fds=False, env={}).returncode:
        raise StartupError("initdb failed.")
    partial.rename(data)


def _inherited_path(folder: Path) -> Path:
    descriptor = os.open(folder, os.O_PATH)
    os.set_inheritable(descriptor, True)
    return Path(f"/proc/self/fd/{descriptor}")


def _is_world_searchable(folder: Path) -> bool:
    return all(path.stat().st_mode & 0o001 for path in (folder, *folder.parents) if path.exists())
