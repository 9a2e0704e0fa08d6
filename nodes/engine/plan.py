"""What is left to do on each host. Pure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from ipaddress import IPv4Network

from clusters.addressing import NODE_PREFIX

from . import add_ons, components
from .components.base import Component, digest_of
from .components.node import role_labels
from .layout import Host, Layout

# Two pieces of work that are not units.
DNS_IMAGE, REGISTRATION = "dns-image", "registration"


@dataclass(frozen=True)
class HostPlan:
    host: Host
    components: dict[str, Component]
    #: The digest to record for each piece of work that is still to do.
    pending: dict[str, str]


def for_host(layout: Layout, host: Host, applied: Mapping[str, str]) -> HostPlan:
    wanted = components.for_host(layout, host)
    digests = {unit: component.digest for unit, component in wanted.items()}
    digests[REGISTRATION] = digest_of(role_labels(host), host.pod_cidr)
    if host.worker:
        digests[DNS_IMAGE] = add_ons.DNS_IMAGE
    return HostPlan(host, wanted, {name: digest for name, digest in digests.items() if applied.get(name) != digest})


def add_ons_digest(layout: Layout) -> str:
    return digest_of(add_ons.manifests(layout))


def free_pod_ranges(pods: IPv4Network, taken: Iterable[str]) -> Iterable[IPv4Network]:
    used = set(taken)
    return (subnet for subnet in pods.subnets(new_prefix=NODE_PREFIX) if str(subnet) not in used)
