"""The driver `local`: systemd and sshd hosts on the console's own machine."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any

from asgiref.sync import async_to_sync
from django.conf import settings
from pydantic import Field

from clusters.values.addressing import Addressing
from console.core.net import ssh
from console.core.outcomes import Failed, Outcome
from console.core.values.nested import Settings
from nodes.drivers.base import Account, Driver, HasKnownNetwork, Login, Machine, Network, Power, Progress, Tagged
from nodes.ssh.keys import AuthorizedKey

from . import privilege
from .hostctl import image
from .hostctl.network import Bridge
from .hostctl.system import HostError

logger = logging.getLogger("moorage.local")

BOOT_SECONDS = 120
ROUTER_NETWORK = IPv4Network("10.0.2.0/24")


class LocalConfig(Settings):
    route_out: bool = Field(
        False,
        title="Route out",
        description="Let the hosts reach what this machine reaches, as they must to pull images. Needs slirp4netns.",
    )
    authorized_key: AuthorizedKey = None


class LocalDriver(Driver[LocalConfig], HasKnownNetwork):
    name = "local"
    config_schema = LocalConfig
    superuser_only = True
    stops_on_reboot = True
    # A cluster's hosts must share a bridge, so after an adoption or a restore, new hosts go to the first host's home.
    shared_state = ("home",)

    def missing(self) -> str:
        return privilege.why_unavailable()

    def unavailable(self, config: LocalConfig) -> str:
        return privilege.why_unavailable(config.route_out)

    def conflict(self, config: LocalConfig, addressing: Addressing) -> str:
        networks = [settings.MOORAGE.local_network]
        if config.route_out:
            networks.append(ROUTER_NETWORK)
        for network in networks:
            if overlapping := addressing.overlapping_range(network):
                return f"Local hosts have addresses in {network}, which overlaps the cluster's {overlapping}."
        return ""

    def network(self, config: LocalConfig, neighbour: str) -> Network | None:
        pool, owner = settings.MOORAGE.local_network, settings.MOORAGE.home / "hosts"
        try:
            is_local = neighbour and IPv4Address(neighbour) in pool
            bridge = Bridge.of(neighbour, owner) if is_local else Bridge.choose(pool, owner)
        except (HostError, OSError):
            return None  # no host can be created here, and the node's status will say why
        return Network(bridge.subnet, bridge.floating_addresses)

    def initial_state(self) -> dict[str, Any]:
        # Generated here, so that the host key is pinned before the first connection.
        return self.state_for_transfer({"hostKey": ssh.new_key()})

    def state_for_transfer(self, state: dict[str, Any]) -> dict[str, Any]:
        return {"home": str(settings.MOORAGE.home), **state}

    async def tagged(self, config: LocalConfig, account: Account) -> list[Tagged]:
        folders = sorted((settings.MOORAGE.home / "hosts").glob("*/"))
        return [Tagged(folder.name, f"Local host in {folder}") for folder in folders]

    def describe(self, machine: Machine[LocalConfig]) -> str:
        return f"Local host {machine.hostname} ({_home(machine) / 'hosts' / _name(machine)})"

    async def create(self, machine: Machine[LocalConfig], progress: Progress) -> Login:
        if not image.location(settings.MOORAGE.cache).exists():
            await progress.log("Waiting for the host image. It is built once, which takes about a minute")
        host = await _hostctl(
            "create",
            machine,
            hostname=machine.hostname,
            authorized_key="\n".join(filter(None, (machine.authorized_key, machine.config.authorized_key))),
            host_key=machine.state["hostKey"],
            route_out=machine.config.route_out,
        )
        await _await_sshd(machine, host["address"])
        host_key = ssh.public_text(ssh.load_key(machine.state["hostKey"]))
        return Login(host["address"], host["address"], image.USER, host_key)

    async def remove(self, machine: Machine[LocalConfig]) -> None:
        # Skipping hostctl lets a node that failed for lack of root still be deleted.
        if (_home(machine) / "hosts" / _name(machine)).exists():
            await _hostctl("remove", machine)

    async def power(self, machine: Machine[LocalConfig]) -> Power:
        return (await _hostctl("describe", machine))["state"]

    async def set_power(self, machine: Machine[LocalConfig], on: bool) -> None:
        if on:
            await _await_sshd(machine, (await _hostctl("start", machine))["address"])
        else:
            await _hostctl("stop", machine)


def resume_hosts() -> None:
    """Restarts the hosts that were running before this machine rebooted, and their network."""
    folder = settings.MOORAGE.home / "hosts"
    if folder.is_dir() and any(folder.iterdir()):
        try:
            async_to_sync(privilege.hostctl)(settings.MOORAGE, "resume")
        except Outcome as outcome:
            logger.warning("Local hosts could not be resumed: %s", outcome)


def _name(machine: Machine[LocalConfig]) -> str:
    return machine.uid.hex[:12]


def _home(machine: Machine[LocalConfig]) -> Path:
    """Returns the Moorage home in which the host was created, or the current one if that has been moved."""
    original = Path(machine.state.get("home", settings.MOORAGE.home))
    return original if original.exists() else settings.MOORAGE.home


async def _hostctl(action: str, machine: Machine[LocalConfig], **arguments: Any) -> Any:
    environment = replace(settings.MOORAGE, home=_home(machine))
    return await privilege.hostctl(environment, action, name=_name(machine), **arguments)


async def _await_sshd(machine: Machine[LocalConfig], address: str) -> None:
    started = checked = time.monotonic()
    while not await _answers_ssh(address):
        await asyncio.sleep(0.05)
        if time.monotonic() - checked > 4:
            host, checked = await _hostctl("describe", machine), time.monotonic()
            if host["state"] != "on":
                raise Failed("BootFailed", f"The host stopped as it booted.\n{host.get('log', '')}")
            if checked - started > BOOT_SECONDS:
                raise Failed("BootFailed", f"The host did not answer SSH within {BOOT_SECONDS} s.\n{host['log']}")


async def _answers_ssh(address: str) -> bool:
    with suppress(OSError):
        async with asyncio.timeout(2):
            reader, writer = await asyncio.open_connection(address, 22)
            try:
                return (await reader.readline()).startswith(b"SSH-")
            finally:
                writer.close()
    return False
