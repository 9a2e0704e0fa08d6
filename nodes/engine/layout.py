"""The cluster as the planner sees it: plain values, with no database and no network."""

from dataclasses import dataclass, field
from ipaddress import IPv4Network

from clusters.addressing import Addressing
from clusters.connection import Connection, in_url
from console.core.ssh import Hop

from .facts import Facts
from .keys import ClusterKeys
from .releases import Binary, Release
from .runtime.registries import Route
from .runtime.settings import Runtime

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
    runtime: Runtime = field(default_factory=Runtime)
    registry: Route | None = None
    #: Whether it holds its etcd and control-plane roles now, and is neither waiting to join nor leaving.
    serves: bool = True
    etcd_seed: dict[str, str] | None = None


@dataclass(frozen=True)
class Layout:
    uid: str
    release: Release
    addressing: Addressing
    pause_image: str
    keys: ClusterKeys
    hosts: tuple[Host, ...]

    @property
    def etcd_members(self) -> list[Host]:
        return [host for host in self.hosts if host.etcd and host.serves]

    @property
    def control_planes(self) -> list[Host]:
        return [host for host in self.hosts if host.control_plane and host.serves]

    @property
    def workers(self) -> list[Host]:
        return [host for host in self.hosts if host.worker]

    def binary(self, name: str, host: Host) -> Binary:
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
        )


def _url(host: Host) -> str:
    return f"https://{in_url(host.address)}:{API_PORT}"
