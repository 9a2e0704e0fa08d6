"""The defaults and the validation of a built cluster's ranges, domain and DNS address."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network

from console.core.values.problems import Invalid, Problem

from .rke import RKEConfig

#: The field path of each setting, for validation errors.
PATHS = {
    "pods": "rke_config.services.kubeController.clusterCIDR",
    "services": "rke_config.services.kubeAPI.serviceClusterIPRange",
    "dns": "rke_config.services.kubelet.clusterDNSServer",
    "domain": "rke_config.services.kubelet.clusterDomain",
}
SECOND_SERVICE_PATH = "rke_config.services.kubeController.serviceClusterIPRange"
PAUSE_IMAGE_PATH = "rke_config.services.kubelet.infraContainerImage"
CONTROL_PLANE_PATH = "rke_config.controlPlaneCidr"
VIRTUAL_ADDRESS_PATH = "rke_config.loadBalancerVip"

NODE_PREFIX = 24
UNUSABLE = {
    IPv4Network("0.0.0.0/8"): "reserved",
    IPv4Network("127.0.0.0/8"): "loopback",
    IPv4Network("169.254.0.0/16"): "link-local",
    IPv4Network("224.0.0.0/3"): "multicast and reserved",
}


@dataclass(frozen=True)
class Addressing:
    pods: IPv4Network
    services: IPv4Network
    dns: IPv4Address
    domain: str

    @classmethod
    def of(cls, config: RKEConfig) -> "Addressing":
        """Read a stored config, in which admission has filled in all four settings."""
        services = config.services
        pods, service_range = (services.kube_controller.cluster_cidr, services.kube_api.service_cluster_ip_range)
        dns, domain = services.kubelet.cluster_dns_server, services.kubelet.cluster_domain
        assert pods and service_range and dns and domain
        return cls(pods, service_range, dns, domain)

    def fill(self, config: RKEConfig) -> None:
        services = config.services
        services.kube_controller.cluster_cidr = self.pods
        services.kube_api.service_cluster_ip_range = services.kube_controller.service_cluster_ip_range = self.services
        services.kubelet.cluster_dns_server, services.kubelet.cluster_domain = self.dns, self.domain

    def overlapping_range(self, network: IPv4Network) -> str | None:
        """Name the range that overlaps this network, as in "pod range 10.42.0.0/16", or return None."""
        ranges = {"pod range": self.pods, "service range": self.services}
        return next((f"{name} {own}" for name, own in ranges.items() if own.overlaps(network)), None)

    @property
    def max_nodes(self) -> int:
        return 2 ** (NODE_PREFIX - self.pods.prefixlen)

    @property
    def api_service(self) -> IPv4Address:
        return self.services[1]


def resolve(config: RKEConfig, before: Addressing | None, avoid: Iterable[IPv4Network]) -> Addressing:
    """Fill in what is left out, from the cluster's previous values or else from free ranges. Raises Invalid."""
    given = config.services
    old_pods, old_services = (before.pods, before.services) if before else (None, None)
    pods, dns = given.kube_controller.cluster_cidr or old_pods, given.kubelet.cluster_dns_server
    # The service range appears twice, and the DNS address follows it. An edited value overrides an unchanged one.
    both = (given.kube_api.service_cluster_ip_range, given.kube_controller.service_cluster_ip_range)
    edited = [network for network in both if network and network != old_services]
    if len(set(edited)) > 1:
        raise Invalid(Problem(SECOND_SERVICE_PATH, f"This must equal the API server's service range, {edited[0]}."))
    services = edited[0] if edited else old_services
    if before and dns in (None, before.dns):
        dns = before.dns if services and before.dns in services else None

    virtual = IPv4Network(config.load_balancer_vip) if config.load_balancer_vip else None
    taken = [*avoid, *filter(None, (pods, services, config.control_plane_cidr, virtual))]
    pods = pods or _free_range(taken, PATHS["pods"])
    services = services or _free_range([*taken, pods], PATHS["services"])
    domain = given.kubelet.cluster_domain or (before.domain if before else "cluster.local")
    dns = dns or services.network_address + min(10, services.num_addresses - 1)
    addressing = Addressing(pods, services, dns, domain)
    if problems := [*_problems(addressing), *_host_problems(addressing, config)]:
        raise Invalid(*problems)
    return addressing


def _free_range(taken: list[IPv4Network], path: str) -> IPv4Network:
    preferred = (IPv4Network(f"10.{second}.0.0/16") for second in range(42, 256))
    for candidates in (preferred, IPv4Network("100.64.0.0/10").subnets(new_prefix=18)):
        for candidate in candidates:
            if not any(candidate.overlaps(other) for other in taken):
                return candidate
    raise Invalid(Problem(path, "This tenant's clusters use every default range. Enter one."))


def _problems(addressing: Addressing) -> Iterator[Problem]:
    pods, services, dns = addressing.pods, addressing.services, addressing.dns
    for name, network in (("pods", pods), ("services", services)):
        for unusable, what in UNUSABLE.items():
            if network.overlaps(unusable):
                yield Problem(PATHS[name], f"{network} overlaps the {what} range {unusable}.")
    if not 8 <= pods.prefixlen <= NODE_PREFIX:
        yield Problem(PATHS["pods"], "The pod range must be from a /8 to a /24, since each node takes a /24 of it.")
    if not 12 <= services.prefixlen <= 28:
        yield Problem(PATHS["services"], "The service range must be from a /12 to a /28.")
        return
    if pods.overlaps(services):
        yield Problem(PATHS["services"], f"The service range {services} overlaps the pod range {pods}.")
    if dns not in services:
        yield Problem(PATHS["dns"], f"{dns} is outside the service range {services}.")
    elif dns in (services[0], addressing.api_service, services[-1]):
        yield Problem(PATHS["dns"], f"{dns} is reserved in the service range {services}. Try {services[10]}.")


def _host_problems(addressing: Addressing, config: RKEConfig) -> Iterator[Problem]:
    hosts, address = config.control_plane_cidr, config.load_balancer_vip
    if hosts and (overlapping := addressing.overlapping_range(hosts)):
        yield Problem(CONTROL_PLANE_PATH, f"{hosts} overlaps the {overlapping}.")
    if address is None:
        return
    if unusable := next((network for network in UNUSABLE if address in network), None):
        yield Problem(VIRTUAL_ADDRESS_PATH, f"{address} is in the {UNUSABLE[unusable]} range {unusable}.")
    elif overlapping := addressing.overlapping_range(IPv4Network(address)):
        yield Problem(VIRTUAL_ADDRESS_PATH, f"{address} is inside the {overlapping}. Take one from the hosts' subnet.")
    elif hosts and address not in hosts:
        yield Problem(VIRTUAL_ADDRESS_PATH, f"{address} is outside the control plane's range {hosts}.")
