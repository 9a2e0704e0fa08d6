"""Validates the spec of a cluster that the engine builds, and fills in its defaults."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Network

from django.conf import settings

from clusters.models import Cluster
from clusters.values import addressing
from clusters.values.addressing import Addressing
from clusters.values.built import ANY_PLAN
from clusters.values.rke import HOST_RUNTIME, UNITS, Dns, RKEConfig
from console.core.models import Change, Event
from console.core.net import oci
from console.core.values import nested
from console.core.values.problems import REQUIRED
from console.core.values.secrets import pack, unpack
from nodes.models import NodeTemplate, balancer_rules
from nodes.models.roles import planned_node_count
from nodes.releases import rules as release_rules
from nodes.releases import sources
from nodes.values.drain import options
from nodes.values.releases.origin import Origin

from .components import extra_args, service_files
from .topology import loader
from .transfer.rules import admit_management

FIXED_BY_BUILD = "This cannot be changed once the cluster's build has started."
SERVICES = "rke_config.services"


def admit(cluster: Cluster, change: Change) -> None:
    old: Cluster | None = change.old
    if cluster.kube_context:
        change.refuse("kube_context", "Only an imported cluster has a context. Give its kubeconfig too.")
    cluster.approved_plan = cluster.approved_plan.lower()
    if not re.fullmatch(rf"|{ANY_PLAN}|[0-9a-f]{{32}}", cluster.approved_plan):
        change.refuse("approved_plan", f"Give the digest of a plan, or '{ANY_PLAN}'.")
    admit_management(cluster, change)
    config = nested.parse(RKEConfig, cluster.rke_config or {}, "rke_config")
    before = Addressing.of(old.rke) if old else None
    wanted = addressing.resolve(config, before, _ranges_in_use(cluster))
    wanted.fill(config)
    release_rules.admit(cluster, config, change)
    service_files.admit(cluster, config, change)
    _admit_dns(config, wanted, change)
    _admit_inherited(cluster, config, change)
    _admit_services(cluster, config, change)
    _admit_registries(cluster, config, change)
    if strategy := config.upgrade_strategy:
        path = "rke_config.upgradeStrategy.nodeDrainInput"
        strategy.node_drain_input = options.parse_overrides(strategy.node_drain_input, path)
    if old and old.build_started and config.network_plugin != old.rke.network_plugin:
        change.refuse("rke_config.networkPlugin", FIXED_BY_BUILD)
    if old and old.build_started:
        _admit_runtime(old, config, change)
    cluster.rke_config = config.stored()
    balancer_rules.admit_cluster(cluster, change)
    if old and before and wanted != before:
        _admit_new_ranges(cluster, change, before, wanted)


def _admit_services(cluster: Cluster, config: RKEConfig, change: Change) -> None:
    old: Cluster | None = change.old
    version = cluster.kubernetes_version
    is_upgrade = old and old.setups and version not in (old.kubernetes_version, *release_rules.running_versions(old))
    is_built = bool(old and old.is_built)
    etcd = sources.release_of(cluster, "etcd").origin.etcd if change.is_valid("kubernetes_version") else ""
    for field, why in extra_args.removed_in(config, version if change.is_valid("kubernetes_version") else ""):
        change.refuse(f"{SERVICES}.{field}", why)
    for field, why in extra_args.refusals(config, old.rke if old else None, etcd=etcd, is_built=is_built):
        change.refuse(f"{SERVICES}.{field}", why)
    for key, service in config.services.by_key():
        if service.image and "hyperkube" in oci.Reference.parse(service.image).repository:
            dropped = f"Dropped {service.image}: hyperkube is no longer made, so {UNITS[key]} runs from the release."
            Event.record(cluster, "SettingDropped", dropped, actor=change.actor, warning=True)
            service.image = None
        is_pinned = old and service.image and service.image == old.rke.services.of_unit(UNITS[key]).image
        if is_upgrade and is_pinned and key != "etcd":
            change.refuse(f"{SERVICES}.{key}.image", "This would stay at the old version. Change it too, or remove it.")


def _admit_dns(config: RKEConfig, wanted: Addressing, change: Change) -> None:
    dns = config.dns or Dns.restore({})
    for key, names in (("stubZones", dns.stub_zones or {}), ("hosts", dns.hosts or {})):
        for name in names:
            if f".{name}".endswith(f".{wanted.domain}"):
                change.refuse(f"rke_config.dns.{key}", f"{name} is in the cluster's own domain.")
    for key, lists in (("upstreams", [dns.upstreams or []]), ("stubZones", (dns.stub_zones or {}).values())):
        if any(server.partition(":")[0] == str(wanted.dns) for servers in lists for server in servers):
            change.refuse(f"rke_config.dns.{key}", f"{wanted.dns} is cluster DNS itself, so queries would loop.")


def _admit_inherited(cluster: Cluster, config: RKEConfig, change: Change) -> None:
    if cluster.inherited.keeps_dns and config.dns and config.dns.stored():
        change.refuse("rke_config.dns", "The cluster kept its own DNS when it was taken over. Change that instead.")
    if cluster.inherited.lacks_kube_proxy and config.services.kubeproxy.stored():
        change.refuse(f"{SERVICES}.kubeproxy", "The cluster runs no kube-proxy.")


def _admit_runtime(old: Cluster, config: RKEConfig, change: Change) -> None:
    """A host that has had the release's containerd may have no other, or one too old to read its data."""
    if config.container_runtime == HOST_RUNTIME != old.rke.container_runtime:
        applied = loader.applied_configs(old).in_use("node")
        origins = ((each.origin_or(Origin()), RKEConfig.model_validate(each.config)) for each in applied)
        if any(rke.brings_containerd(origin.containerd, False) for origin, rke in origins):
            change.refuse("rke_config.containerRuntime", "Its hosts run the release's containerd, and cannot go back.")


def _admit_registries(cluster: Cluster, config: RKEConfig, change: Change) -> None:
    """A write that leaves out a password keeps the stored one, if the registry and the user are the same."""
    stored = unpack(cluster.registry_passwords)
    passwords: dict[str, list[str]] = {}
    for number, registry in enumerate(config.private_registries or ()):
        user, stored_password = stored.get(registry.url, ("", ""))
        if registry.url in passwords:
            change.refuse(f"rke_config.privateRegistries.{number}.url", "This registry is listed twice.")
        passwords[registry.url] = [
            registry.user,
            registry.password or (stored_password if user == registry.user else ""),
        ]
        if not passwords[registry.url][1]:
            change.refuse(f"rke_config.privateRegistries.{number}.password", REQUIRED)
    cluster.registry_passwords = pack(passwords)


def _admit_new_ranges(cluster: Cluster, change: Change, before: Addressing, wanted: Addressing) -> None:
    if change.old.build_started:
        for name, path in addressing.PATHS.items():
            if getattr(wanted, name) != getattr(before, name):
                change.refuse(path, FIXED_BY_BUILD)
        return
    planned = planned_node_count(cluster)
    if planned > wanted.max_nodes:
        room = f"This has room for {wanted.max_nodes} nodes, and there are {planned}."
        change.refuse(addressing.PATHS["pods"], room)
    in_use = NodeTemplate.objects.filter(pools__cluster=cluster) | NodeTemplate.objects.filter(nodes__cluster=cluster)
    for conflict in {template.conflict(wanted) for template in in_use.distinct()} - {""}:
        change.refuse(addressing.PATHS["pods" if "pod range" in conflict else "services"], conflict)


def _ranges_in_use(cluster: Cluster) -> Iterator[IPv4Network]:
    yield settings.MOORAGE.local_network
    others = Cluster.objects.filter(tenant=cluster.tenant, provider_name=Cluster.ENGINE).exclude(pk=cluster.pk)
    for config in others.values_list("rke_config", flat=True):
        theirs = Addressing.of(RKEConfig.model_validate(config))
        yield from (theirs.pods, theirs.services)
