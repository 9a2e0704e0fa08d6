"""The cluster as the planner sees it: plain values, with no database and no network."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from ipaddress import IPv4Address, IPv4Network
from typing import Any
from urllib.parse import urlsplit

from clusters.kube.connection import Connection, url_host
from clusters.values.addressing import Addressing
from clusters.values.inherited import Inherited
from clusters.values.rke import DEFAULT_NETWORK, UNITS, RKEConfig
from console.core.net.ssh import Hop
from nodes.binaries.pulled import Access, Pulled
from nodes.binaries.releases import Binary, Release
from nodes.values.configurations import HARDENED, AppliedConfig, Part
from nodes.values.runtime.registries import Route
from nodes.values.runtime.settings import Runtime

from .facts import Facts
from .keys import ClusterKeys

API_PORT = 6443
#: In each host's /etc/hosts this name lists every API server, and Go's clients try the addresses in turn.
API_NAME = "kubernetes-api.moorage.internal"


@dataclass(frozen=True)
class Host:
    name: str
    #: The address at which the console reaches the host, and the one at which the other hosts do.
    address: str
    internal_address: str
    etcd: bool
    control_plane: bool
    worker: bool
    pod_cidr: IPv4Network
    facts: Facts
    #: Whether a superuser supplied the address, and the bastion that the host is reached through.
    trusted: bool = False
    bastion: Hop | None = None
    #: The kubelet registers with these taints, so that no pod is scheduled before they are set.
    taints: tuple[dict[str, str], ...] = ()
    #: The taints that the node has or is about to get, if known.
    current_taints: tuple[dict[str, str], ...] | None = None
    #: False if the node is cordoned, down or leaving. A node that is still joining counts as accepting pods.
    takes_pods: bool = True
    runtime: Runtime = field(default_factory=Runtime)
    registry: Route | None = None
    #: Whether the host is a working member of etcd or the control plane, and is neither joining nor leaving.
    serves: bool = True
    etcd_seed: dict[str, str] | None = None
    uid: str = ""
    load_balancer: bool = False
    #: The virtual address that the host is currently configured with.
    virtual_address: str = ""
    is_leaving: bool = False
    pool: str = ""
    #: The applied configuration of each part. A part that is missing uses the layout's own release and settings.
    configs: Mapping[Part, AppliedConfig] = field(default_factory=dict, compare=False)

    def runs(self, part: Part) -> bool:
        return {"etcd": self.serves and self.etcd, "control": self.serves and self.control_plane}.get(
            part, part == "node"
        )


@dataclass(frozen=True)
class Layout:
    uid: str
    release: Release
    addressing: Addressing
    pause_image: str
    keys: ClusterKeys
    hosts: tuple[Host, ...]
    config: RKEConfig = field(default_factory=RKEConfig)
    access: Access = field(default_factory=Access)
    config_revision: int = 0
    #: Whether the Corefile imports the user's keys. This restarts nothing, so it is not tied to a config revision.
    has_dns_imports: bool = False
    #: The number of restores so far, since each replaces the cluster's history. See `Connection.epoch`.
    epoch: int = 0
    ownership_epoch: str = ""
    #: The address that the API servers' certificates name, or are being changed to. It follows the spec by a plan.
    virtual_address: IPv4Address | None = None
    is_address_being_replaced: bool = False
    #: See `AppliedConfig`.
    files: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)
    pools: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    #: The applied configuration of DNS, the policy controller and the default add-ons, if it is not the layout's own.
    addons_config: AppliedConfig | None = None
    inherited: Inherited = field(default_factory=Inherited)

    def with_config(self, config: AppliedConfig | None) -> "Layout":
        if config is None:
            return self
        rke = RKEConfig.model_validate(config.config)
        return replace(
            self,
            release=self.release.with_config(config),
            pause_image=rke.services.kubelet.infra_container_image or "",
            config=rke,
            config_revision=config.edition,
            access=replace(self.access, logins=config.logins),
            files=config.files or {},
            pools=config.pools or {},
        )

    @cached_property
    def addons(self) -> "Layout":
        """The layout under the configuration of the part "addons"."""
        return self.with_config(self.addons_config)

    @property
    def is_hardened(self) -> bool:
        return self.config_revision >= HARDENED

    @property
    def enforces_policies(self) -> bool:
        return self.has_own_network and bool(self.release.origin.kube_router) and self.config.wants("network_policy")

    def brings_containerd(self, runtime: Runtime) -> bool:
        return self.config.brings_containerd(self.release.origin.containerd, runtime.is_hosts_own)

    @property
    def has_own_network(self) -> bool:
        """Whether Moorage's built-in pod network is used. Otherwise no node is ready until another is installed."""
        return self.config.network_plugin == DEFAULT_NETWORK

    @property
    def etcd_members(self) -> list[Host]:
        return [host for host in self.hosts if host.etcd and host.serves]

    @property
    def control_planes(self) -> list[Host]:
        return [host for host in self.hosts if host.control_plane and host.serves]

    @property
    def workers(self) -> list[Host]:
        return [host for host in self.hosts if host.worker]

    @property
    def balancers(self) -> list[Host]:
        """No new host takes up an address that is about to be replaced, since it may be unusable."""
        hosts = [host for host in self.hosts if self.virtual_address and host.load_balancer and not host.is_leaving]
        current = [host for host in hosts if host.virtual_address == str(self.virtual_address)]
        return current if self.is_address_being_replaced else hosts

    @property
    def backends(self) -> list[Host]:
        """The API servers whose certificates name the virtual address."""
        configs = {host.name: self.with_config(host.configs.get("control")).config for host in self.control_planes}
        return [host for host in self.control_planes if configs[host.name].load_balancer_vip == self.virtual_address]

    def binary(self, name: str, host: Host) -> Binary:
        if name in UNITS.values() and (image := self.config.services.of_unit(name).image):
            pulled = Pulled(image, name, host.facts.architecture, self.uid, self.access)
            return Binary(pulled, name, f"/opt/moorage/{pulled.name}/{name}")
        return self.release.binary(name, host.facts.architecture)

    def connection(self, only: Host | None = None, endpoint: str = "") -> Connection:
        """Return a connection that keeps `endpoint` first while it serves. Every API server's certificate names it."""
        first, *others = [only] if only else sorted(self.control_planes, key=lambda host: _url(host) != endpoint)
        is_named = urlsplit(self.inherited.api_url).hostname in (self.config.services.kube_api.sans or ())
        return Connection(
            server=_url(first),
            other_hosts=tuple(host.address for host in others),
            ca=self.keys.trusted("kubernetes"),
            certificate=self.keys.console.certificate,
            key=self.keys.console.key,
            bastions={host.address: host.bastion for host in (first, *others) if host.bastion},
            trusted=all(host.trusted for host in (first, *others)),
            epoch=self.epoch,
            public_url=self.inherited.api_url if is_named else "",
        )


def _url(host: Host) -> str:
    return f"https://{url_host(host.address)}:{API_PORT}"
