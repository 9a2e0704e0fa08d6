"""What a write must respect of the virtual address and the control plane's range, as far as it can be known."""

from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address
from typing import Any

from clusters.models import Cluster
from clusters.values.addressing import CONTROL_PLANE_PATH, VIRTUAL_ADDRESS_PATH
from console.core.models import Change
from console.core.values.problems import Invalid, Problem
from nodes.drivers.networks import Network, OnKnownNetwork
from nodes.values.balancers.addresses import Demands
from nodes.values.configurations import AppliedConfigs

#: The field of a pool or a node that is at fault, where the cluster's setting is taken as given.
ROLE, TEMPLATE = "load_balancer", "template"


def admit_cluster(cluster: Cluster, change: Change) -> None:
    config, old = cluster.rke, change.old.rke if change.old else None
    changed = {
        VIRTUAL_ADDRESS_PATH: config.load_balancer_vip != (old and old.load_balancer_vip),
        CONTROL_PLANE_PATH: config.control_plane_cidr != (old and old.control_plane_cidr),
    }
    if not any(changed.values()):
        return
    problems = list(_taken(cluster))
    if old:
        for holder in (*cluster.nodepools.filter(deleted_at=None), *cluster.nodes.filter(imported=False)):
            found = () if holder.deleted_at else _problems(holder, cluster)
            problems += (
                Problem(each.field, f"{holder.noun().capitalize()} {holder}: {each.message}") for each in found
            )
    for path in filter(changed.get, changed):
        if first := next((each for each in problems if each.field == path), None):
            change.refuse(path, first.message)


def admit_holder(holder: Any, change: Change) -> None:
    """For a pool or a node."""
    for problem in _problems(holder, holder.cluster):
        if problem.field == VIRTUAL_ADDRESS_PATH and holder.load_balancer and not _stated_clash(holder):
            change.refuse(ROLE, problem.message)
        elif holder.template_id:
            change.refuse(TEMPLATE, problem.message)
        else:
            key = "internalAddress" if holder.custom_config.get("internalAddress") else "address"
            change.refuse(f"custom_config.{key}", problem.message)


def _stated_clash(holder: Any) -> bool:
    return str(holder.cluster.rke.load_balancer_vip) in _addresses(holder)


def _problems(holder: Any, cluster: Cluster) -> Iterator[Problem]:
    demands = Demands.of(cluster.rke, is_core=holder.is_core, balances=holder.load_balancer)
    network = _network(holder, cluster) if demands.control_plane_range or demands.balances else None
    if demands.balances and (obstacle := _obstacle_to_floating(holder, demands.virtual_address, network)):
        yield Problem(VIRTUAL_ADDRESS_PATH, obstacle)
    interface = (getattr(holder, "facts", None) or {}).get("interface", "")
    if obstacle := demands.against_virtual_address(_addresses(holder), interface):
        yield Problem(VIRTUAL_ADDRESS_PATH, obstacle)
    allowed, hosts = demands.control_plane_range, network and network.hosts
    if (internal := _internal_address(holder)) and (obstacle := demands.against_range(internal)):
        yield Problem(CONTROL_PLANE_PATH, obstacle)
    elif allowed and hosts and not allowed.overlaps(hosts):
        message = f"The hosts of {holder.template} are in {hosts}, outside the control plane's range {allowed}."
        yield Problem(CONTROL_PLANE_PATH, message)


def _obstacle_to_floating(holder: Any, address: IPv4Address | None, network: Network | None) -> str:
    if network and not network.floating:
        driver = holder.template.driver
        return f"An address cannot move between machines of the driver '{driver}'. Use the provider's load balancer."
    if address and (network is None or address in network.floating):
        return ""
    advice = ""
    if network:
        used = set(Cluster.objects.values_list("rke_config__loadBalancerVip", flat=True))
        free = next((f", and {each} is free" for each in network.floating if str(each) not in used), "")
        advice = f" With these hosts it must be from {network.floating[0]} to {network.floating[-1]}{free}."
    if address:
        return f"The virtual address cannot be {address}.{advice}"
    return f"A load balancer needs the cluster's virtual address, loadBalancerVip.{advice}"


def _network(holder: Any, cluster: Cluster) -> Network | None:
    template = holder.template if holder.template_id else None
    if template and isinstance(driver := template.implementation, OnKnownNetwork):
        alike = cluster.nodes.model.objects.filter(template__driver=template.driver).exclude(internal_address="")
        neighbour = alike.filter(cluster=cluster).first() or alike.first()
        with suppress(Invalid):  # that is an obstacle, which the template's conditions show
            return driver.network(template.settings, neighbour.internal_address if neighbour else "")
    return None


def _addresses(holder: Any) -> list[str]:
    stated = getattr(holder, "custom_config", None) or {}
    return [_internal_address(holder), getattr(holder, "address", ""), stated.get("address", "")]


def _internal_address(holder: Any) -> str:
    """Empty until it is certain: the address at which the console reaches a host may be a translated one."""
    stated = getattr(holder, "custom_config", None) or {}
    with suppress(ValueError):
        return str(IPv4Address(stated.get("internalAddress") or getattr(holder, "internal_address", "")))
    return ""


def _taken(cluster: Cluster) -> Iterator[Problem]:
    if not (address := str(cluster.rke.load_balancer_vip or "")):
        return
    others = Cluster.objects.filter(tenant=cluster.tenant, provider_name=Cluster.ENGINE).exclude(pk=cluster.pk)
    for other in others:
        running = AppliedConfigs.model_validate_json(other.setups).in_use("control") if other.setups else []
        if address in (each.get("loadBalancerVip") for each in (other.rke_config, *(it.config for it in running))):
            yield Problem(VIRTUAL_ADDRESS_PATH, f"{address} is the virtual address of the cluster {other}.")
    nodes = cluster.nodes.model.objects.filter(tenant=cluster.tenant)
    for node in (nodes.filter(address=address) | nodes.filter(internal_address=address))[:1]:
        yield Problem(VIRTUAL_ADDRESS_PATH, f"{address} is the address of the node {node.cluster}/{node}.")
