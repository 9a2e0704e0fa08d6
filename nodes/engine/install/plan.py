"""Works out what each host lacks, by comparing its components' digests with those last applied."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network

from clusters.values.addressing import NODE_PREFIX
from nodes.binaries.releases import AnyPackage
from nodes.engine import components
from nodes.engine.components import policy
from nodes.engine.components.base import Component, digest_of
from nodes.engine.components.node import network_annotations, role_labels
from nodes.engine.topology import image_labels
from nodes.engine.topology.layout import Host, Layout
from nodes.values.balancers.record import VIRTUAL_ADDRESS

from . import builtin_objects

# The keys in `Node.applied` for work other than units.
DNS_IMAGE = "dns-image"
REGISTRATION = "registration"
RUNTIME_REPORT = "runtime-report"
EPOCH = "tenure"
#: The digest of a unit that has been taken off the host.
REMOVED = "removed"


@dataclass(frozen=True)
class HostPlan:
    host: Host
    components: dict[str, Component]
    #: The digest to record for each piece of work that is still to do.
    pending: dict[str, str]
    #: The packages that the pending work needs.
    packages: tuple[AnyPackage, ...]


def for_host(layout: Layout, host: Host, applied: Mapping[str, str]) -> HostPlan:
    wanted = components.for_host(layout, host)
    digests = {unit: component.digest for unit, component in wanted.items()}
    annotations = network_annotations(layout, host).items()
    digests[REGISTRATION] = digest_of(role_labels(layout, host), host.pod_cidr, *annotations)
    digests[RUNTIME_REPORT] = digest_of(digests["containerd"], host.runtime.labels)
    packages_of = {unit: component.packages for unit, component in wanted.items()}
    may_run_dns = host.worker or (host.control_plane and host in builtin_objects.standby_hosts(layout))
    if may_run_dns and not layout.inherited.keeps_dns:
        digests[dns_image_key(layout)] = builtin_objects.dns_image_name(layout.addons.release)
        packages_of[dns_image_key(layout)] = (layout.addons.binary("coredns", host).package,)
    if policy.UNIT in applied:
        digests.setdefault(policy.UNIT, REMOVED)
    if host in layout.balancers:
        digests[VIRTUAL_ADDRESS] = str(layout.virtual_address)
    if layout.ownership_epoch:
        digests[EPOCH] = layout.ownership_epoch
    pending = {name: digest for name, digest in digests.items() if applied.get(name) != digest}
    packages = dict.fromkeys(package for name in pending for package in packages_of.get(name, ()))
    return HostPlan(host, wanted, pending, tuple(packages))


def dns_image_key(layout: Layout) -> str:
    """From the hardened revision on, a node is labelled for the image too."""
    return (
        image_labels.key_of(builtin_objects.dns_image_name(layout.addons.release))
        if layout.addons.is_hardened
        else DNS_IMAGE
    )


def add_ons_digest(layout: Layout) -> str:
    return digest_of(builtin_objects.manifests(layout))


def free_pod_ranges(pods: IPv4Network, taken: Iterable[str]) -> Iterable[IPv4Network]:
    """The nodes of a cluster that was taken over may have ranges of another size."""
    ranges = [IPv4Network(text) for text in taken if "." in text]
    used = {part for each in ranges if each.overlaps(pods) for part in _node_ranges_touching(each, pods)}
    return (subnet for subnet in pods.subnets(new_prefix=NODE_PREFIX) if subnet not in used)


def _node_ranges_touching(network: IPv4Network, pods: IPv4Network) -> Iterable[IPv4Network]:
    if network.prefixlen > NODE_PREFIX:
        return [network.supernet(new_prefix=NODE_PREFIX)]
    return (network if network.subnet_of(pods) else pods).subnets(new_prefix=NODE_PREFIX)
