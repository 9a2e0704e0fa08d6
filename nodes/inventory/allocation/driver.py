"""The node driver whose machines are hosts claimed from the tenant's inventory."""

from typing import Any

from asgiref.sync import sync_to_async

from console.core.net import ssh
from console.core.outcomes import Failed
from console.core.values.problems import no_such
from nodes.drivers.base import Account, Driver, Login, Machine, Placement, Power, Progress
from nodes.inventory.models import Host, HostCluster, Location
from nodes.inventory.settings import DRIVER, InventoryConfig

from . import claims, host_access

InventoryMachine = Machine[InventoryConfig]


class InventoryDriver(Driver[InventoryConfig]):
    name = DRIVER
    config_schema = InventoryConfig
    lends = True
    can_use_public_address = False
    boot_seconds = 30

    def reserve(self, placement: Placement, config: InventoryConfig, account: Account) -> None:
        claims.reserve(account.tenant, placement, config)

    def state_for_transfer(self, state: dict[str, Any]) -> dict[str, Any]:
        return {**state, "isAdopted": True}

    async def check(self, config: InventoryConfig, account: Account) -> None:
        await sync_to_async(_require_location_and_host_cluster)(config, account)

    def describe(self, machine: InventoryMachine) -> str:
        host = f"the host {machine.state['host']}" if "host" in machine.state else f"the host of {machine.hostname}"
        return f"Kubernetes and its data on {host}, which is lent again only once it is wiped"

    async def create(self, machine: InventoryMachine, progress: Progress) -> Login:
        host = await _host_of(machine)
        if not host:
            raise Failed("HostGone", "No host is reserved for this node.")
        await progress.save({"host": host.name})
        await progress.log(f"Taking the host {host}")
        hop = await _hop(host)
        keys = [key for key in (machine.authorized_key, machine.config.authorized_key) if key]
        await host_access.grant(hop, machine.uid, host.holder or machine.hostname, keys)
        return Login(hop.address, host.facts["internalAddress"], hop.user, hop.host_key, hop.port, trusted=hop.trusted)

    async def remove(self, machine: InventoryMachine) -> None:
        if host := await _host_of(machine):
            await host_access.wipe(await _hop(host), machine.uid)
            await sync_to_async(claims.release)(host)
        elif machine.state.get("isAdopted"):
            remedy = "Add it with its key, so that it can be wiped, and retry."
            raise Failed("HostUnknown", f"Its host {machine.state.get('host')} is not in this inventory. {remedy}")

    async def power(self, machine: InventoryMachine) -> Power:
        """Never report "off", since a host that is off looks the same as one that is unreachable."""
        return "on" if machine.state.get("isAdopted") or await _host_of(machine) else "missing"

    async def set_power(self, machine: InventoryMachine, on: bool) -> None:
        raise Failed("NoPowerSwitch", "Moorage cannot switch the power of a host from the inventory.")


async def _host_of(machine: InventoryMachine) -> Host | None:
    return await Host.objects.for_display().filter(tenant=machine.account.tenant, claim=machine.uid).afirst()


async def _hop(host: Host) -> ssh.Hop:
    if hop := await sync_to_async(host.hop)():
        return hop
    raise Failed("NoKey", f"The host {host} has no SSH key. Give it one, and retry.")


def _require_location_and_host_cluster(config: InventoryConfig, account: Account) -> None:
    if config.location and not Location.objects.filter(tenant=account.tenant, name=config.location).exists():
        raise Failed("NoSuchLocation", no_such("location", config.location))
    if not config.host_cluster:
        return
    cluster = HostCluster.objects.filter(tenant=account.tenant, name=config.host_cluster).first()
    if not cluster:
        raise Failed("NoSuchHostCluster", no_such("host cluster", config.host_cluster))
    if config.location not in ("", cluster.location.name):
        raise Failed("WrongLocation", f"The host cluster '{cluster}' is in the location '{cluster.location}'.")
