"""Loads a cluster's rows into the planner's plain values."""

from collections.abc import Iterable
from dataclasses import replace
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from django.conf import settings

from clusters import registry
from clusters.models import Cluster
from clusters.pki import console_keys
from clusters.values.addressing import Addressing
from console.core.outcomes import Retry
from console.core.values.nested import merge_patch
from console.core.values.secrets import unpack
from console.environment import StartupError
from nodes.binaries.pulled import Access
from nodes.binaries.releases import Release
from nodes.drivers.local import bridge
from nodes.drivers.local.driver import LocalDriver
from nodes.models import Node
from nodes.releases import sources
from nodes.values.configurations import CONFIG_REVISIONS, HOST_PARTS, AppliedConfig, AppliedConfigs
from nodes.values.pool_policy import natural_sort_key
from nodes.values.releases.versions import newest
from nodes.values.runtime.registries import Route
from nodes.values.scheduling import metadata, taints

from .facts import Facts
from .keys import ClusterKeys
from .layout import Host, Layout

#: A merge patch that removes the settings which only the console acts on.
CONSOLE_ONLY = {
    "services": {"etcd": {"backupConfig": None}},
    **dict.fromkeys(("upgradeStrategy", "maintenanceWindow", "renewCertificates", "controlPlaneCidr")),
}


class Routes:
    """Reads the database once, when it is created, so that planning makes no queries."""

    def __init__(self) -> None:
        self.registry = registry.current()
        try:
            self.authorities = console_keys.for_registries()
        except StartupError as error:  # the file was there when the console started
            raise Retry("CertificateUnreadable", str(error)) from None
        self.own_authority = console_keys.authority().certificate

    def of(self, node: Node) -> Route | None:
        """A local host reaches the console only over its bridge, where the console's own authority always signs."""
        if self.registry is None:
            return None
        if self.registry.is_private and (node.template_snapshot or {}).get("driver") == LocalDriver.name:
            url = f"https://{bridge.address_for(node.internal_address)}:{settings.MOORAGE.tls.port}"
            return Route(self.registry.name, url, self.own_authority)
        return Route(self.registry.name, self.registry.url, self.authorities)


def all_nodes(cluster: Cluster) -> list[Node]:
    return in_order(cluster.nodes.for_display().select_related(*Node.LOGIN_NEEDS))


def in_order(nodes: Iterable[Node]) -> list[Node]:
    """The order is part of the components' text."""
    return sorted(nodes, key=lambda node: natural_sort_key(node.name))


def with_machines(nodes: Iterable[Node]) -> list[Node]:
    """Return the nodes that have a machine. A leaving node counts until its machine is gone, so its pods can finish."""
    return [node for node in nodes if node.condition("Saved").status and not node.condition("Removed").status]


def desired_config(cluster: Cluster) -> AppliedConfig:
    """Return the configuration that the spec asks for, with the newest config revision and components."""
    origin = sources.release_of(cluster).origin
    if cluster.setups and cluster.is_built:
        running = (config.origin_or(origin).etcd for config in applied_configs(cluster).in_use("etcd"))
        origin = replace(origin, etcd=newest(*running))
        if offered := sources.offer_for(cluster).origin(cluster.kubernetes_version):
            origin = origin.moved_to(offered, adds_components=True)
    return AppliedConfig(
        version=cluster.kubernetes_version,
        etcd=origin.etcd,
        edition=len(CONFIG_REVISIONS),
        config=merge_patch(cluster.rke.stored(), CONSOLE_ONLY),
        logins=cluster.registry_logins,
        origin=origin,
        files=unpack(cluster.service_files) or None,
        pools=kubelet_settings_by_pool(cluster) or None,
    )


def kubelet_settings_by_pool(cluster: Cluster) -> dict[str, dict[str, Any]]:
    return {name: given for name, given in cluster.nodepools.values_list("name", "kubelet_config") if given}


def applied_configs(cluster: Cluster) -> AppliedConfigs:
    """Return what the hosts run. Until the cluster is built there is nothing to disrupt, so that is its spec."""
    if not (cluster.setups and cluster.is_built):
        return AppliedConfigs.uniform(desired_config(cluster))
    configs, first = AppliedConfigs.model_validate_json(cluster.setups), sources.built_origin(cluster)
    for key, config in configs.known.items():
        origin = config.origin_or(first)
        configs.known[key] = config.model_copy(update={"origin": origin, "etcd": origin.etcd})
    return configs


def load_layout(
    cluster: Cluster, nodes: Iterable[Node], configs: AppliedConfigs, routes: Routes, release: Release
) -> Layout:
    """It makes no query, so that an install phase can call it."""
    configured = configs.of("control").config.get("loadBalancerVip")
    virtual_address = IPv4Address(configured) if configured else None
    layout = Layout(
        uid=str(cluster.uid),
        release=release,
        addressing=Addressing.of(cluster.rke),
        pause_image="",
        keys=ClusterKeys.of(cluster),
        hosts=tuple(_host(node, configs, routes) for node in nodes if node.facts),
        access=Access(trusted=cluster.superuser_only, authorities=routes.authorities),
        has_dns_imports=True,
        epoch=cluster.restores_ended,
        ownership_epoch=cluster.tenure,
        virtual_address=virtual_address,
        is_address_being_replaced=virtual_address != cluster.rke.load_balancer_vip,
        addons_config=configs.of("addons"),
        inherited=cluster.inherited,
    )
    return layout.with_config(configs.of("node"))


def _host(node: Node, configs: AppliedConfigs, routes: Routes) -> Host:
    return Host(
        name=node.name,
        address=node.address,
        internal_address=node.internal_address,
        trusted=node.trusted,
        bastion=node.bastion,
        etcd=node.etcd,
        control_plane=node.control_plane,
        worker=node.worker,
        load_balancer=node.load_balancer,
        virtual_address=node.virtual_address,
        is_leaving=bool(node.deleted_at),
        pod_cidr=IPv4Network(node.pod_cidr),
        facts=Facts.model_validate(node.facts),
        taints=tuple(node.first_taints),
        current_taints=_current_taints(node),
        takes_pods=not (node.is_cordoned or node.deleted_at or node.phase in ("NotReady", "PoweredOff")),
        runtime=node.runtime,
        registry=routes.of(node),
        serves=node.serves,
        etcd_seed=node.etcd_seed,
        uid=str(node.uid),
        configs={part: configs.of(part, str(node.uid)) for part in HOST_PARTS},
        pool=node.pool.name if node.pool else "",
    )


def _current_taints(node: Node) -> tuple[dict[str, str], ...]:
    """Return the wanted taints and those set by hand, but not those that Kubernetes manages itself."""
    owned = node.owned_keys.get(metadata.TAINTS, ())
    by_hand = [taint for taint in node.taints if taints.identity(taint) not in owned]
    merged = metadata.layered([metadata.of(taint_list=by_hand), node.desired_metadata])
    return tuple(taints.as_list(merged[metadata.TAINTS]))
