"""etcdctl on a member's host. So the console needs no way to etcd's ports, and holds no client certificate for it."""

import asyncio
import json
import shlex
import time
from collections.abc import Iterable
from typing import Self

from django.conf import settings

from console.core.outcomes import Outcome, Retry
from nodes.binaries.releases import Release
from nodes.engine.components.etcd import CLIENT_PORT
from nodes.engine.install.installer import Installer
from nodes.models import Node
from nodes.ssh.shell import CommandFailed, Shell
from nodes.values.etcd.members import Members
from nodes.values.host_paths import PKI, authority_path

QUICKLY = ("--dial-timeout=2s", "--command-timeout=2s")
# etcd takes no change until all members have been connected for five seconds, and promotes none that lags.
PASSING = ("unhealthy cluster", "in sync with leader", "not enough started members", "leader changed")
PATIENCE_SECONDS = 60


class Etcdctl:
    def __init__(self, node: Node, release: Release, shell: Shell) -> None:
        self.node, self.release, self.shell = node, release, shell
        self._programs: dict[str, str] = {}

    async def program(self, name: str = "etcdctl") -> str:
        """Its path on the host, to which it is copied on first use."""
        if name not in self._programs:
            binary = self.release.binary(name, self.node.facts["architecture"])
            await Installer(self.shell, settings.MOORAGE.cache).copy([binary])
            self._programs[name] = binary.target
        return self._programs[name]

    async def command(self, *arguments: str, at: str = "127.0.0.1") -> str:
        tls = (f"--cacert={authority_path('etcd')}", f"--cert={PKI}/etcd.crt", f"--key={PKI}/etcd.key")
        return shlex.join([await self.program(), f"--endpoints=https://{at}:{CLIENT_PORT}", *tls, *arguments])

    async def run(self, *arguments: str, at: str = "127.0.0.1", seconds: float = 30) -> str:
        deadline = time.monotonic() + PATIENCE_SECONDS
        command = await self.command(f"--command-timeout={seconds}s", *arguments, at=at)
        while True:
            try:
                return await self.shell.run(command, seconds=seconds + 10)
            except CommandFailed as failure:
                cause = failure.message.splitlines()[-1]
                if time.monotonic() > deadline or not any(words in cause for words in PASSING):
                    raise Retry("EtcdRefused", f"etcd refused `{' '.join(arguments[:2])}`. {cause}") from None
                await asyncio.sleep(1)

    async def members(self) -> Members:
        listing = await self.command(*QUICKLY, "member", "list", "-w", "json")
        # It fails if any member is silent, and prints the others nonetheless.
        statuses = await self.command(*QUICKLY, "endpoint", "status", "--cluster", "-w", "json")
        try:
            first, _, rest = (await self.shell.run(f"{listing}\n{statuses} || true")).partition("\n")
        except CommandFailed:
            raise Retry("EtcdSilent", f"etcd on {self.node} does not answer.") from None
        return Members.read(json.loads(first), json.loads(rest.strip() or "[]") or [])


class Etcd:
    """A cluster's etcd, by way of whichever member works."""

    def __init__(self, nodes: Iterable[Node], release: Release) -> None:
        holders = [node for node in nodes if node.etcd and node.serves and node.power == "on" and node.facts]
        holders.sort(key=lambda node: (not node.is_ready, bool(node.deleted_at)))
        self.doors = [Etcdctl(node, release, Shell(node.hop)) for node in holders]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for door in self.doors:
            door.shell.close()

    @property
    def ctl(self) -> Etcdctl:
        """After `survey`, a healthy member's if there is one."""
        return self.doors[0]

    async def survey(self) -> Members:
        found, trouble = None, Retry("EtcdSilent", "No host of etcd has power.")
        for door in list(self.doors):
            try:
                found = await door.members()
            except Outcome as outcome:
                trouble = Retry(outcome.reason, outcome.message)
                continue
            if (own := found.at(door.node.internal_address)) and own.is_healthy:
                self.doors.sort(key=lambda each: each is not door)
                return found
        if found is None:
            raise trouble
        return found
