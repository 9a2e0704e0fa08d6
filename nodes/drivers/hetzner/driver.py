"""The driver `hetzner`: servers in a Hetzner Cloud project."""

import asyncio
from collections.abc import Mapping
from ipaddress import IPv4Network
from typing import Any

from django.template.defaultfilters import pluralize

from clusters.values.addressing import Addressing
from console.core.outcomes import Failed, Retry
from nodes.drivers.base import Account, Choice, Login, Machine, Network, Power, Progress, Tagged
from nodes.drivers.cloud import cloud_init
from nodes.drivers.cloud.api import BUSY, ProviderError, polling
from nodes.drivers.cloud.driver import CHANGE_SECONDS, CLUSTER, NODE, TENANT, CloudDriver, node_tags

from . import catalogue, networking
from .api import NOT_FOUND, Hetzner
from .settings import GATEWAY, HetznerConfig, HetznerCredential

#: How long a server has to shut down by itself, before its power is cut.
SHUTDOWN_SECONDS = 60

# Hetzner's metadata service answers any caller, and the user data holds the SSH host key. These rules keep pods out.
METADATA_RULES_PATH = "/etc/moorage-metadata.nft"
METADATA_RULES = """table ip moorage_metadata
flush table ip moorage_metadata
table ip moorage_metadata {
    chain forward {
        type filter hook forward priority filter - 1
        ip daddr 169.254.169.254 reject
    }
    chain output {
        type filter hook output priority filter - 1
        ip daddr 169.254.169.254 tcp dport 80 meta skuid != 0 reject
    }
}
"""
#: Tied to the kubelet, so that the rules precede every pod at every boot, and nft is installed by then.
METADATA_FIREWALL_FILES = {
    METADATA_RULES_PATH: METADATA_RULES,
    "/etc/systemd/system/kubelet.service.d/metadata.conf": f"[Service]\nExecStartPre=nft -f {METADATA_RULES_PATH}\n",
}


class HetznerDriver(CloudDriver[HetznerConfig]):
    name = "hetzner"
    sdk = "hcloud"
    credential_schema = HetznerCredential
    config_schema = HetznerConfig

    def network(self, config: HetznerConfig, neighbour: str) -> Network:
        return Network(IPv4Network(config.network_range))

    def conflict(self, config: HetznerConfig, addressing: Addressing) -> str:
        if overlapping := addressing.overlapping_range(IPv4Network(config.network_range)):
            return f"The template's private network {config.network_range} overlaps the cluster's {overlapping}."
        if overlapping := addressing.overlapping_range(GATEWAY):
            return f"Hetzner's gateway {GATEWAY.network_address} lies in the cluster's {overlapping}."
        return ""

    async def test(self, account: Account) -> str:
        async with Hetzner(account) as api:
            page = await api.call(api.client.servers.get_list, per_page=1)
        count = page.meta.pagination.total_entries
        return f"Hetzner accepts the token. Its project has {count} server{pluralize(count)}."

    async def check(self, config: HetznerConfig, account: Account) -> None:
        async with Hetzner(account) as api:
            await catalogue.resolve(api, config)

    async def choices(self, setting: str, chosen: Mapping[str, str], account: Account) -> list[Choice]:
        if setting not in ("serverLocation", "serverType", "image"):
            return []
        async with Hetzner(account) as api:
            return await catalogue.choices(api, setting, chosen)

    async def tagged(self, config: HetznerConfig, account: Account) -> list[Tagged]:
        async with Hetzner(account) as api:
            servers = await api.labelled(api.client.servers, {TENANT: account.tenant.hex, NODE: ""})
        return [
            Tagged(server.labels[NODE], f"Hetzner server {server.name} (ID {server.id}) in {server.location.name}")
            for server in servers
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
                response = await _create_server(api, machine)
                server, actions = response.server, [response.action, *response.next_actions]
                await progress.log(f"Hetzner is creating the server {server.name}")
            await progress.save({**machine.state, "server": server.id})
            for action in actions:
                await api.wait_for(action, "create the server")
            server = await _wait_until_idle(api, server)
            if not server.private_net:  # the cluster's last other node has just deleted the network
                network = await networking.network(api, machine, server.location)
                await api.run_action("attach the network", server.attach_to_network, network)
            server = await _start(api, server)
        if not (server.public_net.ipv4 and server.private_net):
            raise Failed("NoAddress", f"The server {server.name} has lost an address. Delete the node to replace it.")
        address, internal = server.public_net.ipv4.ip, server.private_net[0].ip
        return Login(address, internal, machine.config.ssh_user, cloud_init.host_key(machine))

    async def remove(self, machine: Machine[HetznerConfig]) -> None:
        async with Hetzner(machine.account) as api:
            async for _ in polling(CHANGE_SECONDS, "Hetzner to delete the server"):
                server = await _find(api, machine)
                if not server:
                    break
                if server.status != "deleting":
                    await _delete(api, server)
            await networking.remove(api, machine)

    async def power(self, machine: Machine[HetznerConfig]) -> Power:
        async with Hetzner(machine.account) as api:
            server = await _find(api, machine)
        if not server or server.status == "deleting":
            return "missing"
        return "off" if server.status in ("off", "stopping", "initializing") else "on"

    async def set_power(self, machine: Machine[HetznerConfig], on: bool) -> None:
        async with Hetzner(machine.account) as api:
            server = await _find(api, machine)
            if not server:
                raise Failed("MachineMissing", "The server no longer exists. Delete the node to replace it.")
            await (_start if on else _stop)(api, await _wait_until_idle(api, server))


def _name(machine: Machine[HetznerConfig]) -> str:
    """Returns the server's name. It is unique in the project, so it acts as an idempotency token."""
    return f"{machine.hostname[:54].rstrip('-.')}-{machine.uid.hex[:8]}"


async def _find(api: Hetzner, machine: Machine[HetznerConfig]) -> Any:
    """Finds the server by its stored ID, which works even if someone removed its labels, or else by its labels."""
    servers = api.client.servers
    server_id = machine.state.get("server")
    if server_id and (server := await api.attempt(NOT_FOUND, servers.get_by_id, server_id)):
        return server
    return next(iter(await api.labelled(servers, node_tags(machine))), None)


async def _create_server(api: Hetzner, machine: Machine[HetznerConfig]) -> Any:
    config = machine.config
    resolved = await catalogue.resolve(api, config)
    network = await networking.network(api, machine, resolved.location)
    firewall = await networking.firewall(api, machine)
    try:
        return await api.call(
            api.client.servers.create,
            _name(machine),
            resolved.server_type,
            resolved.image,
            location=resolved.location,
            ssh_keys=[await networking.key(api, machine)],
            firewalls=[firewall],
            networks=[network],
            labels=config.server_label | node_tags(machine),
            user_data=cloud_init.user_data(machine, {} if config.pods_read_metadata else METADATA_FIREWALL_FILES),
            # If it starts at once, it can boot before its network is attached and never configure that interface.
            start_after_create=False,
        )
    except ProviderError as error:
        if error.code == "uniqueness_error" and await _find(api, machine):
            raise Retry(BUSY, "An earlier request has created the server meanwhile.") from None
        for kind, shared in ((api.client.firewalls, firewall), (api.client.networks, network)):
            may_be_deleted = error.code in (*NOT_FOUND, "invalid_input")
            if may_be_deleted and not await api.attempt(NOT_FOUND, kind.get_by_id, shared.id):
                raise Retry(BUSY, f"{shared.name} was deleted with the last server, and will be recreated.") from None
        raise


async def _wait_until_idle(api: Hetzner, server: Any) -> Any:
    async for _ in polling(CHANGE_SECONDS, f"the server {server.name} to be running or off"):
        current = await api.attempt(NOT_FOUND, api.client.servers.get_by_id, server.id)
        if not current:
            raise Failed("MachineMissing", f"The server {server.name} has gone. Retry, or delete the node.")
        if current.status in ("running", "off") and not current.locked:
            return current


async def _start(api: Hetzner, server: Any) -> Any:
    if server.status != "running":
        await api.run_action("start the server", server.power_on)
    return await _wait_until_idle(api, server)


async def _stop(api: Hetzner, server: Any) -> None:
    if server.status == "off":
        return
    # The action ends once the ACPI signal is sent, whether or not the system then shuts down.
    await api.run_action("shut the server down", server.shutdown)
    try:
        async with asyncio.timeout(SHUTDOWN_SECONDS):
            async for _ in polling(CHANGE_SECONDS, "the server to shut down"):
                if (await _wait_until_idle(api, server)).status == "off":
                    return
    except TimeoutError:
        await api.run_action("power the server off", server.power_off)


async def _delete(api: Hetzner, server: Any) -> None:
    try:
        await api.run_action("delete the server", server.delete)
    except ProviderError as error:
        if error.code == "protected":
            message = f"The server {server.name} is protected. Disable its delete protection at Hetzner, and retry."
            raise Failed("Protected", message) from None
        if error.code not in NOT_FOUND:
            raise
