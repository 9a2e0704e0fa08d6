"""`rkeConfig`: the settings of a cluster that the engine builds."""

import re
from ipaddress import IPv4Address, IPv4Network, ip_address, ip_network
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from console.core import names
from console.core.nested import Settings

DEFAULT_NETWORK = "vxlan"

_REGISTRY = r"[A-Za-z0-9][-A-Za-z0-9.]*(?::\d{1,5})?"
_PATH = r"[a-z0-9][-a-z0-9._]*"
_IMAGE = re.compile(rf"(?:{_REGISTRY}/)?{_PATH}(?:/{_PATH})*(?::\w[-\w.]{{0,127}})?(?:@sha256:[0-9a-f]{{64}})?", re.A)


def _range(value: object) -> IPv4Network:
    text = str(value).strip()
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        network = None
    if network is None or "/" not in text:
        raise ValueError("Enter an IPv4 range, such as 10.42.0.0/16.")
    if not isinstance(network, IPv4Network):
        raise ValueError("Only IPv4 ranges are supported.")
    if str(network.network_address) != text.partition("/")[0]:
        raise ValueError(f"{text} is an address inside a range. Did you mean {network}?")
    return network


def _address(value: object) -> IPv4Address:
    try:
        if isinstance(address := ip_address(str(value).strip()), IPv4Address):
            return address
    except ValueError:
        pass
    raise ValueError("Enter an IPv4 address, such as 10.43.0.10.")


def _domain(text: str) -> str:
    domain = text.lower().removesuffix(".")
    if not names.is_dns_name(domain) or len(domain) > 120:
        raise ValueError("Enter a DNS name, such as cluster.local.")
    return domain


def _image(text: str) -> str:
    if len(text) > 400 or not _IMAGE.fullmatch(text):
        raise ValueError("Enter an image reference, such as registry.k8s.io/pause:3.10.")
    return text


def _only(allowed: str, noun: str) -> AfterValidator:
    def check(text: str) -> str:
        if text.lower() != allowed:
            raise ValueError(f"The {noun} '{text[:40]}' is not supported; the only one is '{allowed}'.")
        return allowed

    return AfterValidator(check)


def _refused(message: str) -> AfterValidator:
    def check(value: object) -> None:
        if value:
            raise ValueError(message)

    return AfterValidator(check)


Range = Annotated[IPv4Network, BeforeValidator(_range)]
NoImage = Annotated[str | None, _refused("Components run from the release's binaries; an image is not supported.")]
NoHosts = Annotated[list[Any] | None, _refused("Listing hosts here is not supported. Add a node pool instead.")]


class Service(Settings):
    image: NoImage = None


class KubeAPIService(Service):
    service_cluster_ip_range: Range | None = Field(None, alias="serviceClusterIPRange")


class KubeControllerService(Service):
    cluster_cidr: Range | None = Field(None, alias="clusterCIDR")
    service_cluster_ip_range: Range | None = Field(None, alias="serviceClusterIPRange")


class KubeletService(Service):
    cluster_domain: Annotated[str, AfterValidator(_domain)] | None = None
    infra_container_image: Annotated[str, AfterValidator(_image)] | None = None
    cluster_dns_server: Annotated[IPv4Address, BeforeValidator(_address)] | None = Field(None, alias="clusterDNSServer")


class Services(Settings):
    etcd: Service = Field(default_factory=Service)
    kube_api: KubeAPIService = Field(default_factory=KubeAPIService, alias="kubeAPI")
    kube_controller: KubeControllerService = Field(default_factory=KubeControllerService)
    scheduler: Service = Field(default_factory=Service)
    kubelet: KubeletService = Field(default_factory=KubeletService)
    kubeproxy: Service = Field(default_factory=Service)


class RKEConfig(Settings):
    hosts: NoHosts = None
    services: Services = Field(default_factory=Services)
    network_plugin: Annotated[str, _only(DEFAULT_NETWORK, "network plug-in")] = DEFAULT_NETWORK
    auth_type: Annotated[str, _only("x509", "authentication type")] = "x509"
