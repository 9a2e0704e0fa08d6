"""From a cluster's rows to the planner's plain values."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network

from clusters.models import Cluster
from clusters.values.addressing import Addressing
from console.core.values.nested import merge_patch
from nodes.binaries.pulled import Access
from nodes.binaries.releases import Release, numbers
from nodes.models import Node
from nodes.values.configurations import CONFIG_REVISIONS, PARTS, AppliedConfig, AppliedConfigs
from nodes.values.pool_policy import natural_sort_key
from nodes.values.scheduling import metadata, taints

from .facts import Facts
from .keys import ClusterKeys
from .layout import Host, Layout
from .registry_route import Routes

#: A merge patch that removes the settings which only the console acts on.
CONSOLE_ONLY = {
    "services": {"etcd": {"backupConfig": None}},
    **dict.fromkeys(("upgradeStrategy", "renewCertificates", "controlPlaneCidr")),
}


def all_nodes(cluster: Cluster) -> list[Node]:
    rows = cluster.nodes.for_display().select_related(*Node.LOGIN_NEEDS)
    return sorted(rows, key=lambda node: natural_sort_key(node.name))


def with_machines(nodes: Iterable[Node]) -> list[Node]:
    """A node that is leaving stays a peer until its machine has gone, so that its pods can finish."""
    return [node for node in nodes if node.condition("Saved").status and not node.condition("Removed").status]


def wanted_setup(cluster: Cluster) -> AppliedConfig:
    release, version = Release.of(cluster), cluster.kubernetes_version
    etcd = release.origin.etcd
    if cluster.setups:
        running = AppliedConfigs.model_validate_json(cluster.setups).in_use("etcd")
        # An upgrade moves etcd once, and never back.
        if all(numbers(each.version) < numbers(version) for each in running):
            etcd = release.etcd_for(version)
        etcd = max([etcd, *(each.etcd for each in running if each.etcd)], key=numbers)
    config = merge_patch(cluster.rke.stored(), CONSOLE_ONLY)
    return AppliedConfig(
        version=version, etcd=etcd, edition=len(CONFIG_REVISIONS), config=config, logins=cluster.registry_logins
    )


def setups_of(cluster: Cluster) -> AppliedConfigs:
    """Until it is built, there is nothing to disrupt, and a cluster follows its spec at once."""
    if cluster.setups and cluster.is_built:
        return AppliedConfigs.model_validate_json(cluster.setups)
    return AppliedConfigs.uniform(wanted_setup(cluster))


def layout_of(cluster: Cluster, nodes: Iterable[Node], setups: AppliedConfigs, routes: Routes) -> Layout:
    named = setups.of("control").config.get("loadBalancerVip")
    virtual_address = IPv4Address(named) if named else None
    layout = Layout(
        uid=str(cluster.uid),
        release=Release.of(cluster),
        addressing=Addressing.of(cluster.rke),
        pause_image="",
        keys=ClusterKeys.model_validate_json(cluster.provider_secrets),
        hosts=tuple(_host(node, setups, routes) for node in nodes if node.facts),
        access=Access(trusted=cluster.superuser_only, authorities=routes.authorities),
        has_dns_imports=True,
        epoch=cluster.restores_ended,
        tenure=cluster.tenure,
        virtual_address=virtual_address,
        is_address_outdated=virtual_address != cluster.rke.load_balancer_vip,
    )
    return layout.under(setups.of("node"))


def _host(node: Node, setups: AppliedConfigs, routes: Routes) -> Host:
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
        setups={part: setups.of(part, str(node.uid)) for part in PARTS},
    )


def _current_taints(node: Node) -> tuple[dict[str, str], ...]:
    """Those that are wanted, and those that were set by hand. Not those that Kubernetes sets and removes itself."""
    ours = node.owned_keys.get(metadata.TAINTS, ())
    by_hand = [taint for taint in node.taints if taints.identity(taint) not in ours]
    return tuple(
        taints.as_list(metadata.layered([metadata.of(taint_list=by_hand), node.wanted_marks])[metadata.TAINTS])
    )
