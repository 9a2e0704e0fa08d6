"""What a server needs around it: its key, and its cluster's firewall and network.

Hetzner keeps names unique. So of several nodes that make the same thing at once, one wins and the others find its work.
"""

from typing import Any

from console.core.outcomes import Failed, Retry
from nodes.drivers.base import Machine
from nodes.drivers.cloud.api import BUSY, INVALID, polling
from nodes.drivers.cloud.driver import cluster_name, cluster_tags, firewall_name, node_tags

from .api import GONE, OCCUPIED, Hetzner
from .settings import HetznerConfig

#: A deleted server stays on the lists of its firewall and its network for a moment.
RELEASE_SECONDS = 60


async def key(api: Hetzner, machine: Machine[HetznerConfig]) -> Any:
    """With no key, Hetzner would set a root password and send it by email."""
    name = f"moorage-{machine.uid.hex}"
    return await _ensure(api, api.client.ssh_keys, name, node_tags(machine), public_key=machine.authorized_key)


async def firewall(api: Hetzner, machine: Machine[HetznerConfig]) -> Any:
    """It filters the public interface only, so the cluster's own traffic needs no rule."""
    from hcloud.firewalls import FirewallRule

    rules = [FirewallRule("in", each.protocol, list(each.sources), each.ports) for each in machine.config.rules]
    return await _ensure(api, api.client.firewalls, firewall_name(machine), cluster_tags(machine), rules=rules)


async def network(api: Hetzner, machine: Machine[HetznerConfig], location: Any) -> Any:
    from hcloud.networks import NetworkSubnet

    wanted, zone = machine.config.network_range, location.network_zone
    settings = {"ip_range": wanted, "subnets": [NetworkSubnet(wanted, "cloud", zone)]}
    found = await _ensure(api, api.client.networks, cluster_name(machine), cluster_tags(machine), **settings)
    if other := next((each.network_zone for each in found.subnets if each.network_zone != zone), None):
        problem = f"The cluster's network is in the zone {other}, and {location.name} is in {zone}."
        raise Failed(INVALID, f"{problem} Choose a location in {other}.")
    if found.ip_range != wanted:
        raise Failed(INVALID, f"The cluster's network is {found.ip_range}, not {wanted}. Set networkRange to match.")
    return found


async def remove(api: Hetzner, machine: Machine[HetznerConfig]) -> None:
    """Once the machine's server is gone. Each node looks after its own has gone, so the last finds no other."""
    client, tags = api.client, cluster_tags(machine)
    for each in await api.labelled(client.ssh_keys, node_tags(machine)):
        await api.attempt(GONE, each.delete)
    async for _ in polling(RELEASE_SECONDS, "Hetzner to release the cluster's firewall and network"):
        others = await api.labelled(client.servers, tags)
        applied = {each.firewall.id for server in others for each in server.public_net.firewalls}
        unused = [
            each
            for each in await api.labelled(client.firewalls, tags)
            if (each.name == firewall_name(machine) or not others)
            and each.id not in applied
            and all(use.server for use in each.applied_to)
            and not await _any_exists(api, [use.server for use in each.applied_to])
        ]
        # Hetzner would delete a network from under the servers that someone else has attached to it.
        networks = [] if others else await api.labelled(client.networks, tags)
        unused += [each for each in networks if not await _any_exists(api, each.servers)]
        if all([await api.attempt((*GONE, *OCCUPIED, "resource_in_use"), each.delete) for each in unused]):
            return


async def _any_exists(api: Hetzner, servers: list[Any]) -> bool:
    for server in servers:
        if await api.attempt(GONE, api.client.servers.get_by_id, server.id):
            return True
    return False


async def _ensure(api: Hetzner, kind: Any, name: str, labels: dict[str, str], **settings: Any) -> Any:
    if not (found := await api.call(kind.get_by_name, name)):
        made = await api.attempt(("uniqueness_error",), kind.create, name, labels=labels, **settings)
        found = getattr(made, "firewall", made) or await api.call(kind.get_by_name, name)
    if not found:
        raise Retry(BUSY, f"Hetzner has something like {name} already, but does not list it.")
    if not labels.items() <= found.labels.items():
        raise Failed("NameTaken", f"The project has a '{name}' without Moorage's labels. Rename or delete it.")
    return found
