"""A server's SSH key, and the firewall and network that its cluster shares.

Hetzner keeps names unique. So if several nodes create the same resource at once, one wins and the others find it.
"""

from typing import Any

from console.core.outcomes import Failed, Retry
from nodes.drivers.base import Machine
from nodes.drivers.cloud.api import BUSY, INVALID, polling
from nodes.drivers.cloud.driver import cluster_name, cluster_tags, firewall_name, node_tags

from .api import LOCKED, NOT_FOUND, Hetzner
from .settings import HetznerConfig

#: A deleted server stays on the lists of its firewall and its network for a moment.
RELEASE_SECONDS = 60


async def key(api: Hetzner, machine: Machine[HetznerConfig]) -> Any:
    """Without a key, Hetzner would set a root password and send it by email."""
    name = f"moorage-{machine.uid.hex}"
    return await _ensure(api, api.client.ssh_keys, name, node_tags(machine), public_key=machine.authorized_key)


async def firewall(api: Hetzner, machine: Machine[HetznerConfig]) -> Any:
    """The firewall filters only the public interface, so the cluster's own traffic needs no rule."""
    from hcloud.firewalls import FirewallRule

    rules = [FirewallRule("in", rule.protocol, list(rule.sources), rule.ports) for rule in machine.config.rules]
    return await _ensure(api, api.client.firewalls, firewall_name(machine), cluster_tags(machine), rules=rules)


async def network(api: Hetzner, machine: Machine[HetznerConfig], location: Any) -> Any:
    from hcloud.networks import NetworkSubnet

    wanted, zone = machine.config.network_range, location.network_zone
    settings = {"ip_range": wanted, "subnets": [NetworkSubnet(wanted, "cloud", zone)]}
    resource = await _ensure(api, api.client.networks, cluster_name(machine), cluster_tags(machine), **settings)
    if other := next((subnet.network_zone for subnet in resource.subnets if subnet.network_zone != zone), None):
        problem = f"The cluster's network is in the zone {other}, and {location.name} is in {zone}."
        raise Failed(INVALID, f"{problem} Choose a location in {other}.")
    if resource.ip_range != wanted:
        raise Failed(INVALID, f"The cluster's network is {resource.ip_range}, not {wanted}. Set networkRange to match.")
    return resource


async def remove(api: Hetzner, machine: Machine[HetznerConfig]) -> None:
    """Runs after the server is gone. Every node checks only then, so the last one finds no other server."""
    client, tags = api.client, cluster_tags(machine)
    for item in await api.labelled(client.ssh_keys, node_tags(machine)):
        await api.attempt(NOT_FOUND, item.delete)
    async for _ in polling(RELEASE_SECONDS, "Hetzner to release the cluster's firewall and network"):
        others = await api.labelled(client.servers, tags)
        applied = {item.firewall.id for server in others for item in server.public_net.firewalls}
        unused = [
            item
            for item in await api.labelled(client.firewalls, tags)
            if (item.name == firewall_name(machine) or not others)
            and item.id not in applied
            and all(use.server for use in item.applied_to)
            and not await _any_exists(api, [use.server for use in item.applied_to])
        ]
        # Hetzner would delete a network even while someone else's servers are attached to it.
        networks = [] if others else await api.labelled(client.networks, tags)
        unused += [item for item in networks if not await _any_exists(api, item.servers)]
        if all([await api.attempt((*NOT_FOUND, *LOCKED, "resource_in_use"), item.delete) for item in unused]):
            return


async def _any_exists(api: Hetzner, servers: list[Any]) -> bool:
    for server in servers:
        if await api.attempt(NOT_FOUND, api.client.servers.get_by_id, server.id):
            return True
    return False


async def _ensure(api: Hetzner, kind: Any, name: str, labels: dict[str, str], **settings: Any) -> Any:
    resource = await api.call(kind.get_by_name, name)
    if not resource:
        created = await api.attempt(("uniqueness_error",), kind.create, name, labels=labels, **settings)
        resource = getattr(created, "firewall", created) or await api.call(kind.get_by_name, name)
    if not resource:
        raise Retry(BUSY, f"Hetzner has something like {name} already, but does not list it.")
    if not labels.items() <= resource.labels.items():
        raise Failed("NameTaken", f"The project has a '{name}' without Moorage's labels. Rename or delete it.")
    return resource
