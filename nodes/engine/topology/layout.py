"""The cluster as the planner sees it: plain values, with no database and no network."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Address, IPv4Network

from clusters.kube.connection import Connection, in_url
from clusters.values.addressing import Addressing
from clusters.values.rke import DEFAULT_NETWORK, UNITS, RKEConfig
from console.core.net.ssh import Hop
from nodes.binaries.pulled import Access, Pulled
from nodes.binaries.releases import Binary, Release
from nodes.values.configurations import AppliedConfig, Part
from nodes.values.runtime.registries import Route
from nodes.values.runtime.settings import Runtime

from .facts import Facts
from .keys import ClusterKeys

API_PORT = 6443
#: On each host this name lists every API server, and Go's dialler tries them in turn.
API_NAME = "kubernetes-api.moorage.internal"


@dataclass(frozen=True)
class Host:
    name: str
    #: Where the console reaches it, and where the other hosts do.
    address: str
    internal_address: str
    etcd: bool
    control_plane: bool
    worker: bool
    pod_cidr: IPv4Network
    facts: Facts
    #: Whether a superuser supplied its address, and what it is reached through.
    trusted: bool = False
    bastion: Hop | None = None
    #: Its kubelet registers with these, so that no pod lands before they are set.
    taints: tuple[dict[str, str], ...] = ()
    #: Those that it has or is about to get, where they are known.
    current_taints: tuple[dict[str, str], ...] | None = None
    #: Whether it is neither cordoned, down nor leaving. One that is joining soon will.
    takes_pods: bool = True
    runtime: Runtime = field(default_factory=Runtime)
    registry: Route | None = None
    #: Whether it holds its etcd and control-plane roles now, and is neither waiting to join nor leaving.
    serves: bool = True
    etcd_seed: dict[str, str] | None = None
    uid: str = ""
    load_balancer: bool = False
    #: The one that it balances on so far.
    virtual_address: str = ""
    is_leaving: bool = False
    #: A part that is not listed runs the layout's own release and settings.
    setups: Mapping[Part, AppliedConfig] = field(default_factory=dict, compare=False)

    def runs(self, part: Part) -> bool:
        return part == "node" or (self.serves and (self.etcd if part == "etcd" else self.control_plane))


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
    edition: int = 0
    #: Whether the Corefile imports the user's keys. It restarts nothing, so it waits for no edition.
    has_dns_imports: bool = False
    epoch: int = 0
    tenure: str = ""
    #: What the API servers' certificates name, or have begun to. It follows the spec by a plan.
    virtual_address: IPv4Address | None = None
    is_address_outdated: bool = False

    def under(self, setup: AppliedConfig | None) -> "Layout":
        if setup is None:
            return self
        config = RKEConfig.model_validate(setup.config)
        return replace(
            self,
            release=self.release.under(setup),
            pause_image=config.services.kubelet.infra_container_image or "",
            config=config,
            edition=setup.edition,
            access=replace(self.access, logins=setup.logins),
        )

    @property
    def has_own_network(self) -> bool:
        """Otherwise no node is ready until an add-on, or the user, has installed one."""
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
        """No host takes up an address that is about to be replaced, perhaps because it cannot be used."""
        takers = [host for host in self.hosts if self.virtual_address and host.load_balancer and not host.is_leaving]
        keepers = [host for host in takers if host.virtual_address == str(self.virtual_address)]
        return keepers if self.is_address_outdated else takers

    @property
    def backends(self) -> list[Host]:
        """The API servers that a client of the virtual address would trust."""
        named = {host.name: self.under(host.setups.get("control")).config for host in self.control_planes}
        return [host for host in self.control_planes if named[host.name].load_balancer_vip == self.virtual_address]

    def binary(self, name: str, host: Host) -> Binary:
        if name in UNITS.values() and (image := self.config.services.of_unit(name).image):
            pulled = Pulled(image, name, host.facts.architecture, self.uid, self.access)
            return Binary(pulled, name, f"/opt/moorage/{pulled.name}/{name}")
        return self.release.binary(name, host.facts.architecture)

    def connection(self, only: Host | None = None, endpoint: str = "") -> Connection:
        """It keeps its `endpoint` while that serves, since every API server's certificate has that address already."""
        first, *others = [only] if only else sorted(self.control_planes, key=lambda host: _url(host) != endpoint)
        return Connection(
            server=_url(first),
            other_hosts=tuple(host.address for host in others),
            ca=self.keys.authorities["kubernetes"].certificate,
            certificate=self.keys.console.certificate,
            key=self.keys.console.key,
            bastions={host.address: host.bastion for host in (first, *others) if host.bastion},
            trusted=all(host.trusted for host in (first, *others)),
            epoch=self.epoch,
        )


def _url(host: Host) -> str:
    return f"https://{in_url(host.address)}:{API_PORT}"
