"""Validates the virtual address and the control plane's range against what is known of the hosts at write time."""

from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address
from typing import Any

from clusters.models import Cluster
from clusters.values.addressing import CONTROL_PLANE_PATH, VIRTUAL_ADDRESS_PATH
from clusters.values.rke import RKEConfig
from console.core.models import Change
from console.core.values.problems import Invalid, Problem
from nodes.drivers.base import HasKnownNetwork, Network
from nodes.values import configurations
from nodes.values.balancers.addresses import AddressRequirements


def admit_cluster(cluster: Cluster, change: Change) -> None:
    config = cluster.rke
    old = change.old.rke if change.old else RKEConfig()
    changed = []
    if config.load_balancer_vip != old.load_balancer_vip:
        changed.append(VIRTUAL_ADDRESS_PATH)
    if config.control_plane_cidr != old.control_plane_cidr:
        changed.append(CONTROL_PLANE_PATH)
    if not changed:
        return
    problems = list(_address_conflicts(cluster))
    if change.old:
        pools, nodes = cluster.nodepools.filter(deleted_at=None), cluster.nodes.filter(imported=False, deleted_at=None)
        for obj in (*pools, *nodes):
            for problem in _problems(obj, cluster):
                problems.append(Problem(problem.field, f"{obj.noun().capitalize()} {obj}: {problem.message}"))
    for path in changed:
        if first := next((problem for problem in problems if problem.field == path), None):
            change.refuse(path, first.message)


def admit_pool_or_node(obj: Any, change: Change) -> None:
    """Validate a pool or a node. The cluster's settings are taken as given, so errors go on the object's own fields."""
    for problem in _problems(obj, obj.cluster):
        is_own_address = str(obj.cluster.rke.load_balancer_vip) in _addresses(obj)
        if problem.field == VIRTUAL_ADDRESS_PATH and obj.load_balancer and not is_own_address:
            change.refuse("load_balancer", problem.message)
        elif obj.template_id:
            change.refuse("template", problem.message)
        else:
            key = "internalAddress" if obj.custom_config.get("internalAddress") else "address"
            change.refuse(f"custom_config.{key}", problem.message)


def _problems(obj: Any, cluster: Cluster) -> Iterator[Problem]:
    demands = AddressRequirements.of(cluster.rke, is_core=obj.is_core, balances=obj.load_balancer)
    network = _network(obj, cluster) if demands.control_plane_range or demands.balances else None
    if demands.balances and (message := _floating_problem(obj, demands.virtual_address, network)):
        yield Problem(VIRTUAL_ADDRESS_PATH, message)
    interface = (getattr(obj, "facts", None) or {}).get("interface", "")
    if message := demands.virtual_address_problem(_addresses(obj), interface):
        yield Problem(VIRTUAL_ADDRESS_PATH, message)
    allowed = demands.control_plane_range
    hosts = network.hosts if network else None
    internal = _internal_address(obj)
    if internal and (message := demands.range_problem(internal)):
        yield Problem(CONTROL_PLANE_PATH, message)
    elif allowed and hosts and not allowed.overlaps(hosts):
        message = f"The hosts of {obj.template} are in {hosts}, outside the control plane's range {allowed}."
        yield Problem(CONTROL_PLANE_PATH, message)


def _floating_problem(obj: Any, address: IPv4Address | None, network: Network | None) -> str:
    if network and not network.floating:
        driver = obj.template.driver
        return f"An address cannot move between machines of the driver '{driver}'. Use the provider's load balancer."
    if address and (network is None or address in network.floating):
        return ""
    advice = ""
    if network:
        used = set(Cluster.objects.values_list("rke_config__loadBalancerVip", flat=True))
        free = next((f", and {ip} is free" for ip in network.floating if str(ip) not in used), "")
        advice = f" With these hosts it must be from {network.floating[0]} to {network.floating[-1]}{free}."
    if address:
        return f"The virtual address cannot be {address}.{advice}"
    return f"A load balancer needs the cluster's virtual address, loadBalancerVip.{advice}"


def _network(obj: Any, cluster: Cluster) -> Network | None:
    template = obj.template if obj.template_id else None
    if template and isinstance(driver := template.implementation, HasKnownNetwork):
        same_driver = cluster.nodes.model.objects.filter(template__driver=template.driver).exclude(internal_address="")
        neighbour = same_driver.filter(cluster=cluster).first() or same_driver.first()
        with suppress(Invalid):  # the template's own conditions report invalid settings
            return driver.network(template.settings, neighbour.internal_address if neighbour else "")
    return None


def _addresses(obj: Any) -> list[str]:
    custom_config = getattr(obj, "custom_config", None) or {}
    return [_internal_address(obj), getattr(obj, "address", ""), custom_config.get("address", "")]


def _internal_address(obj: Any) -> str:
    """Return "" until the internal address is certain: the one that the console connects to may be behind NAT."""
    custom_config = getattr(obj, "custom_config", None) or {}
    with suppress(ValueError):
        return str(IPv4Address(custom_config.get("internalAddress") or getattr(obj, "internal_address", "")))
    return ""


def _address_conflicts(cluster: Cluster) -> Iterator[Problem]:
    address = str(cluster.rke.load_balancer_vip or "")
    if not address:
        return
    others = Cluster.objects.filter(tenant=cluster.tenant, provider_name=Cluster.ENGINE).exclude(pk=cluster.pk)
    for other in others:
        running = configurations.in_use(other.setups, "control")
        configs = [other.rke_config, *(applied.config for applied in running)]
        if any(config.get("loadBalancerVip") == address for config in configs):
            yield Problem(VIRTUAL_ADDRESS_PATH, f"{address} is the virtual address of the cluster {other}.")
    nodes = cluster.nodes.model.objects.filter(tenant=cluster.tenant)
    for node in (nodes.filter(address=address) | nodes.filter(internal_address=address))[:1]:
        yield Problem(VIRTUAL_ADDRESS_PATH, f"{address} is the address of the node {node.cluster}/{node}.")
