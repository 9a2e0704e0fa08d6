"""The schema of `rkeConfig`, the settings of a cluster that the engine builds. Unset keys are not stored."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from console.core.values.nested import Settings, described_as

from . import rke_types
from .drain import DrainInput
from .kubelet import KubeletSettings
from .kubelet_extra import ExtraConfig
from .rke_types import MAX_ENTRIES, WITHOUT_BLANKS, Range
from .window import MaintenanceWindow, without_empty

DEFAULT_NETWORK = "vxlan"
NO_NETWORK = "none"
NETWORKS = (DEFAULT_NETWORK, "flannel", "calico", "canal", NO_NETWORK)
#: Whose containerd the hosts run.
RELEASE_RUNTIME, HOST_RUNTIME = RUNTIMES = ("release", "host")
MAX_BATCH_SIZE = 50
#: Each service's unit, by its key.
UNITS = {
    "etcd": "etcd",
    "kubeAPI": "kube-apiserver",
    "kubeController": "kube-controller-manager",
    "scheduler": "kube-scheduler",
    "kubelet": "kubelet",
    "kubeproxy": "kube-proxy",
}

NoHosts = Annotated[
    list[Any] | None,
    rke_types.refused("Listing hosts here is not supported. Add nodes, or send this to apply/."),
    described_as(Annotated[list[str], Field(max_length=0)] | None),
]


class Service(Settings):
    image: rke_types.Image | None = None
    extra_args: rke_types.Arguments = None
    extra_env: rke_types.Environment = None


class ControlPlaneService(Service):
    #: Input is a file's text. What is stored here is a marker, and the text is encrypted in `Cluster.service_files`.
    files: rke_types.Files = None


class BackupConfig(Settings):
    enabled: bool = True
    interval_hours: int = Field(12, ge=1, le=24 * 31)
    retention: int = Field(6, ge=1, le=1000)


class EtcdService(Service):
    backup_config: BackupConfig | None = None


class AuditLog(Settings):
    enabled: bool = True
    max_age: int = Field(30, ge=1, le=3650)
    max_backup: int = Field(10, ge=1, le=1000)
    max_size: int = Field(100, ge=1, le=10000)
    policy: rke_types.AuditPolicy | None = None


class KubeAPIService(ControlPlaneService):
    service_cluster_ip_range: Range | None = Field(None, alias="serviceClusterIPRange")
    sans: Annotated[
        Annotated[list[rke_types.CertificateName], Field(max_length=MAX_ENTRIES)] | None, WITHOUT_BLANKS
    ] = None
    audit_log: AuditLog | None = None


class KubeControllerService(ControlPlaneService):
    cluster_cidr: Range | None = Field(None, alias="clusterCIDR")
    service_cluster_ip_range: Range | None = Field(None, alias="serviceClusterIPRange")


class KubeletService(Service):
    cluster_domain: rke_types.Domain | None = None
    infra_container_image: rke_types.Image | None = None
    cluster_dns_server: rke_types.Address | None = Field(None, alias="clusterDNSServer")
    config: KubeletSettings | None = None
    extra_config: ExtraConfig = None


class Services(Settings):
    etcd: EtcdService = Field(default_factory=EtcdService)
    kube_api: KubeAPIService = Field(default_factory=KubeAPIService, alias="kubeAPI")
    kube_controller: KubeControllerService = Field(default_factory=KubeControllerService)
    scheduler: ControlPlaneService = Field(default_factory=ControlPlaneService)
    kubelet: KubeletService = Field(default_factory=KubeletService)
    kubeproxy: Service = Field(default_factory=Service)

    def by_key(self) -> Iterator[tuple[str, Service]]:
        return ((info.alias or name, getattr(self, name)) for name, info in Services.model_fields.items())

    def of_unit(self, unit: str) -> Service:
        return next(service for key, service in self.by_key() if UNITS[key] == unit)


class PrivateRegistry(Settings):
    url: rke_types.Registry
    user: str = Field(max_length=500)
    #: Input only. It is stored encrypted, in `Cluster.registry_passwords`.
    password: str | None = Field(
        None, max_length=16000, exclude=True, repr=False, json_schema_extra={"writeOnly": True}
    )


class UpgradeStrategy(Settings):
    max_unavailable: rke_types.Share = "10%"
    drain: bool = True
    node_drain_input: Annotated[dict[str, Any] | None, described_as(DrainInput | None)] = None

    def batch_size(self, workers: int) -> int:
        """Return how many workers may be unavailable at once. A percentage rounds down."""
        number = int(self.max_unavailable.rstrip("%"))
        return max(1, min(workers * number // 100 if "%" in self.max_unavailable else number, MAX_BATCH_SIZE))


class Dns(Settings):
    #: These replace the hosts' resolvers.
    upstreams: rke_types.Nameservers = None
    stub_zones: rke_types.StubZones = None
    hosts: rke_types.HostRecords = None


class Defaults(Settings):
    """What a cluster gets unless it is set to false here."""

    network_policy: bool | None = None
    metrics: bool | None = None
    storage: bool | None = None
    ingress: bool | None = None


class RKEConfig(Settings):
    hosts: NoHosts = None
    #: The name of a ReleaseSource.
    release_source: rke_types.SourceName | None = None
    container_runtime: Annotated[str, rke_types.one_of(RUNTIMES, "container runtime")] | None = None
    defaults: Defaults | None = None
    dns: Dns | None = None
    services: Services = Field(default_factory=Services)
    network_plugin: Annotated[str, rke_types.one_of(NETWORKS, "network plug-in")] = DEFAULT_NETWORK
    auth_type: Annotated[str, rke_types.one_of(("x509",), "authentication type")] = "x509"
    private_registries: Annotated[Annotated[list[PrivateRegistry], Field(max_length=20)] | None, WITHOUT_BLANKS] = None
    upgrade_strategy: UpgradeStrategy | None = None
    maintenance_window: Annotated[MaintenanceWindow | None, BeforeValidator(without_empty)] = None
    renew_certificates: bool | None = None
    #: Must contain the addresses of the etcd, control-plane and load balancer hosts, and the virtual address.
    control_plane_cidr: Range | None = None
    #: The virtual address, which fails over between the load balancers.
    load_balancer_vip: rke_types.Address | None = None

    def wants(self, default: str) -> bool:
        """`default` is a field of `Defaults`."""
        return not self.defaults or getattr(self.defaults, default) is not False

    def brings_containerd(self, version: str, template_has_own: bool) -> bool:
        """Whether a node runs the release's containerd, if the release has this `version`, and not its host's."""
        return bool(version) and not template_has_own and self.container_runtime != HOST_RUNTIME

    @property
    def backups(self) -> BackupConfig:
        return self.services.etcd.backup_config or BackupConfig.restore({})

    @property
    def audit(self) -> AuditLog:
        return self.services.kube_api.audit_log or AuditLog.restore({})

    @property
    def strategy(self) -> UpgradeStrategy:
        return self.upgrade_strategy or UpgradeStrategy.restore({})
