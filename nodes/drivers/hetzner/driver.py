"""The driver `hetzner`: servers in a Hetzner Cloud project."""

import asyncio
from collections.abc import Mapping
from ipaddress import IPv4Network
from typing import Any

from clusters.values.addressing import Addressing
from console.core.outcomes import Failed, Retry
from nodes.drivers.base import Account, Choice, Login, Machine, Power, Progress, Tagged
from nodes.drivers.cloud import cloud_init
from nodes.drivers.cloud.api import BUSY, ProviderError, polling
from nodes.drivers.cloud.driver import CHANGE_SECONDS, CLUSTER, NODE, TENANT, CloudDriver, node_tags
from nodes.drivers.networks import Network

from . import catalogue, metadata_guard, surroundings
from .api import GONE, Hetzner
from .settings import GATEWAY, HetznerConfig, HetznerCredential

#: How long a server has to shut down by itself, before its power is cut.
SHUTDOWN_SECONDS = 60


class HetznerDriver(CloudDriver[HetznerConfig]):
    name = "hetzner"
    sdk = "hcloud"
    credential_schema = HetznerCredential
    config_schema = HetznerConfig

    def network(self, config: HetznerConfig, neighbour: str) -> Network:
        return Network(IPv4Network(config.network_range))

    def conflict(self, config: HetznerConfig, addressing: Addressing) -> str:
        if overlapping := addressing.range_over(IPv4Network(config.network_range)):
            return f"The template's private network {config.network_range} overlaps the cluster's {overlapping}."
        if overlapping := addressing.range_over(GATEWAY):
            return f"Hetzner's gateway {GATEWAY.network_address} lies in the cluster's {overlapping}."
        return ""

    async def test(self, account: Account) -> str:
        async with Hetzner(account) as api:
            page = await api.call(api.client.servers.get_list, per_page=1)
        count = page.meta.pagination.total_entries
        return f"Hetzner accepts the token. Its project has {count} server{'s' * (count != 1)}."

    async def check(self, config: HetznerConfig, account: Account) -> None:
        async with Hetzner(account) as api:
            await catalogue.order(api, config)

    async def choices(self, setting: str, chosen: Mapping[str, str], account: Account) -> list[Choice]:
        if setting not in ("serverLocation", "serverType", "image"):
            return []
        async with Hetzner(account) as api:
            return await catalogue.choices(api, setting, chosen)

    async def tagged(self, config: HetznerConfig, account: Account) -> list[Tagged]:
        async with Hetzner(account) as api:
            servers = await api.labelled(api.client.servers, {TENANT: account.tenant.hex, NODE: ""})
        return [
            Tagged(each.labels[NODE], f"Hetzner server {each.name} (ID {each.id}) in {each.location.name}")
            for each in servers
        ]

    def describe(self, machine: Machine[HetznerConfig]) -> str:
        number = f" (ID {machine.state['server']})" if "server" in machine.state else ""
        server = f"Hetzner server {_name(machine)}{number} in {machine.config.server_location}"
        return f"{server}, with its SSH key, firewall and network, all labelled {CLUSTER}={machine.cluster.hex}"

    async def create(self, machine: Machine[HetznerConfig], progress: Progress) -> Login:
        async with Hetzner(machine.account) as api:
            server, actions = await _find(api, machine), list[Any]()
            if server:
                await progress.log(f"Found the server {server.name} from an earlier try")
            else:
                made = await _order(api, machine)
                server, actions = made.server, [made.action, *made.next_actions]
                await progress.log(f"Hetzner is creating the server {server.name}")
            await progress.save({**machine.state, "server": server.id})
            for action in actions:
                await api.finish(action, "create the server")
            server = await _settled(api, server)
            if not server.private_net:  # the cluster's last other node took the network with it just then
                network = await surroundings.network(api, machine, server.location)
                await api.act("attach the network", server.attach_to_network, network)
            server = await _start(api, server)
        if not (server.public_net.ipv4 and server.private_net):
            raise Failed("NoAddress", f"The server {server.name} has lost an address. Delete the node to replace it.")
        address, internal = server.public_net.ipv4.ip, server.private_net[0].ip
        return Login(address, internal, machine.config.ssh_user, cloud_init.host_key(machine))

    async def remove(self, machine: Machine[HetznerConfig]) -> None:
        async with Hetzner(machine.account) as api:
            async for _ in polling(CHANGE_SECONDS, "Hetzner to delete the server"):
                if not (server := await _find(api, machine)):
                    break
                if server.status != "deleting":
                    await _delete(api, server)
            await surroundings.remove(api, machine)

    async def power(self, machine: Machine[HetznerConfig]) -> Power:
        async with Hetzner(machine.account) as api:
            server = await _find(api, machine)
        if not server or server.status == "deleting":
            return "missing"
        return "off" if server.status in ("off", "stopping", "initializing") else "on"

    async def set_power(self, machine: Machine[HetznerConfig], on: bool) -> None:
        async with Hetzner(machine.account) as api:
            if not (server := await _find(api, machine)):
                raise Failed("MachineMissing", "The server no longer exists. Delete the node to replace it.")
            await (_start if on else _stop)(api, await _settled(api, server))


def _name(machine: Machine[HetznerConfig]) -> str:
    """Unique in the project, which makes it the request's idempotency token."""
    return f"{machine.hostname[:54].rstrip('-.')}-{machine.uid.hex[:8]}"


async def _find(api: Hetzner, machine: Machine[HetznerConfig]) -> Any:
    """By its labels or, should someone have taken those off, by the ID that it was made with."""
    servers = api.client.servers
    if "server" in machine.state and (known := await api.attempt(GONE, servers.get_by_id, machine.state["server"])):
        return known
    return next(iter(await api.labelled(servers, node_tags(machine))), None)


async def _order(api: Hetzner, machine: Machine[HetznerConfig]) -> Any:
    config = machine.config
    order = await catalogue.order(api, config)
    network = await surroundings.network(api, machine, order.location)
    firewall = await surroundings.firewall(api, machine)
    try:
        return await api.call(
            api.client.servers.create,
            _name(machine),
            order.server_type,
            order.image,
            location=order.location,
            ssh_keys=[await surroundings.key(api, machine)],
            firewalls=[firewall],
            networks=[network],
            labels=config.server_label | node_tags(machine),
            user_data=cloud_init.user_data(machine, {} if config.pods_read_metadata else metadata_guard.FILES),
            # Started at once, it can boot before its network is attached, and never configure that interface.
            start_after_create=False,
        )
    except ProviderError as error:
        if error.code == "uniqueness_error" and await _find(api, machine):
            raise Retry(BUSY, "An earlier request has made the server meanwhile.") from None
        for kind, shared in ((api.client.firewalls, firewall), (api.client.networks, network)):
            if error.code in (*GONE, "invalid_input") and not await api.attempt(GONE, kind.get_by_id, shared.id):
                raise Retry(BUSY, f"{shared.name} went with the cluster's last server, and is made again.") from None
        raise


async def _settled(api: Hetzner, server: Any) -> Any:
    async for _ in polling(CHANGE_SECONDS, f"the server {server.name} to be running or off"):
        if not (current := await api.attempt(GONE, api.client.servers.get_by_id, server.id)):
            raise Failed("MachineMissing", f"The server {server.name} has gone. Retry, or delete the node.")
        if current.status in ("running", "off") and not current.locked:
            return current


async def _start(api: Hetzner, server: Any) -> Any:
    if server.status != "running":
        await api.act("start the server", server.power_on)
    return await _settled(api, server)


async def _stop(api: Hetzner, server: Any) -> None:
    if server.status == "off":
        return
    # The action ends when the button has been pressed, whatever the system then does.
    await api.act("shut the server down", server.shutdown)
    try:
        async with asyncio.timeout(SHUTDOWN_SECONDS):
            async for _ in polling(CHANGE_SECONDS, "the server to shut down"):
                if (await _settled(api, server)).status == "off":
                    return
    except TimeoutError:
        await api.act("power the server off", server.power_off)


async def _delete(api: Hetzner, server: Any) -> None:
    try:
        await api.act("delete the server", server.delete)
    except ProviderError as error:
        if error.code == "protected":
            raise Failed(
                "Protected", f"The server {server.name} is protected. Lift that at Hetzner, and retry."
            ) from None
        if error.code not in GONE:
            raise
