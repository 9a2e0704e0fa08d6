"""Runs etcdctl on a member's host, so the console needs neither access to etcd's ports nor a client certificate."""

import asyncio
import json
import shlex
import time
from collections.abc import Awaitable, Iterable, Mapping
from typing import Self, TypeVar
from urllib.parse import urlsplit

from django.conf import settings

from console.core.outcomes import Outcome, Retry
from nodes.binaries.releases import Release
from nodes.engine.components.etcd import CLIENT_PORT
from nodes.engine.install.installer import Installer
from nodes.host_paths import PKI, authority_path
from nodes.models import Node
from nodes.ssh.shell import CommandFailed, Shell
from nodes.values.etcd.members import Members

T = TypeVar("T")
SHORT_TIMEOUTS = ("--dial-timeout=2s", "--command-timeout=2s")
# etcd refuses membership changes until all members have been connected for 5 s, and promotes no learner that lags.
TRANSIENT_ERRORS = ("unhealthy cluster", "in sync with leader", "not enough started members", "leader changed")
RETRY_SECONDS = 60


class Etcdctl:
    def __init__(self, node: Node, release: Release, shell: Shell) -> None:
        self.node, self.release, self.shell = node, release, shell
        self._programs: dict[str, str] = {}

    async def program(self, name: str = "etcdctl") -> str:
        """Return the program's path on the host, copying it there on first use."""
        if name not in self._programs:
            binary = self.release.binary(name, self.node.facts["architecture"])
            await Installer(self.shell, settings.MOORAGE.cache).copy([binary])
            self._programs[name] = binary.target
        return self._programs[name]

    async def command(self, *arguments: str, at: str = "") -> str:
        at = at or self.node.internal_address  # a member that is being taken over may not listen on loopback
        tls = (f"--cacert={authority_path('etcd')}", f"--cert={PKI}/etcd.crt", f"--key={PKI}/etcd.key")
        return shlex.join([await self.program(), f"--endpoints=https://{at}:{CLIENT_PORT}", *tls, *arguments])

    async def run(self, *arguments: str, at: str = "", seconds: float = 30) -> str:
        deadline = time.monotonic() + RETRY_SECONDS
        command = await self.command(f"--command-timeout={seconds}s", *arguments, at=at)
        while True:
            try:
                return await self.shell.run(command, seconds=seconds + 10)
            except CommandFailed as failure:
                cause = failure.message.splitlines()[-1]
                if time.monotonic() > deadline or not any(text in cause for text in TRANSIENT_ERRORS):
                    raise Retry("EtcdRefused", f"etcd refused `{' '.join(arguments[:2])}`. {cause}") from None
                await asyncio.sleep(1)

    async def members(self, known: Mapping[str, str]) -> Members:
        """`known` has the names of the members that the console knows of, by address."""
        listing = await self.command(*SHORT_TIMEOUTS, "member", "list", "-w", "json")
        # This command fails if any member is unreachable, but still prints the others.
        statuses = await self.command(*SHORT_TIMEOUTS, "endpoint", "status", "--cluster", "-w", "json")
        try:
            first, _, rest = (await self.shell.run(f"{listing}\n{statuses} || true")).partition("\n")
        except CommandFailed:
            return await self._members_without_quorum(known)
        return Members.read(json.loads(first), json.loads(rest.strip() or "[]") or [])

    async def _members_without_quorum(self, known: Mapping[str, str]) -> Members:
        """From 3.5 on, listing the members needs a quorum. Each member still reports its own status."""
        asks = [await self.command(*SHORT_TIMEOUTS, "endpoint", "status", "-w", "json", at=ip) for ip in known]
        output = await self.shell.run("".join(f"{ask} 2>/dev/null &\n" for ask in asks) + "wait")
        statuses = [row for line in output.splitlines() if line.strip() for row in json.loads(line) or ()]
        if not any(urlsplit(row["Endpoint"]).hostname == self.node.internal_address for row in statuses):
            raise Retry("EtcdSilent", f"etcd on {self.node} does not answer.")
        members = Members.unlisted(known, statuses)
        if members.has_quorum:  # it has just come back, and only its own list may be acted on
            raise Retry("EtcdSilent", f"etcd on {self.node} does not list its members.")
        return members


class Etcd:
    """A cluster's etcd, reached through whichever member works."""

    def __init__(self, nodes: Iterable[Node], release: Release) -> None:
        serving = [node for node in nodes if node.etcd and node.serves and node.facts]
        self.known = {node.internal_address: node.name for node in serving}
        members = [node for node in serving if node.power == "on"]
        members.sort(key=lambda node: (not node.is_ready, bool(node.deleted_at)))
        self.clients = [Etcdctl(node, release, Shell(node.hop)) for node in members]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for client in self.clients:
            client.shell.close()

    async def close_after(self, work: Awaitable[T]) -> T:
        with self:
            return await work

    @property
    def ctl(self) -> Etcdctl:
        """The client to use. After `survey`, it is on a healthy member if there is one."""
        return self.clients[0]

    async def read_members(self) -> Members:
        members = None
        error = Retry("EtcdSilent", "No etcd host is powered on.")
        for client in list(self.clients):
            try:
                members = await client.members(self.known)
            except Outcome as outcome:
                error = Retry(outcome.reason, outcome.message)
                continue
            member = members.at(client.node.internal_address)
            if member and member.is_healthy:
                self.clients.sort(key=lambda other: other is not client)
                return members
        if members is None:
            raise error
        return members
