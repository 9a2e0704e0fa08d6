"""The schemas of `aksConfig` and of an Azure credential."""

from ipaddress import IPv4Address, IPv4Network
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from console.core.values.nested import SettingError, Settings, Trait
from console.core.values.problems import REQUIRED
from nodes.drivers.cloud.settings import TOKEN, Endpoint, pattern_validator
from nodes.hosted.settings import Count, HostedConfig, NodeLabels, Range, Version

GUID = pattern_validator(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "Enter an ID such as 3f2a1c9e-0b7d-4e55-9a10-6c8d2e4f7b31."
)
DIRECTORY = pattern_validator(r"[a-z0-9][-a-z0-9.]{0,252}", "Enter the directory's ID or its domain.")
GROUP = pattern_validator(
    r"[-\w.()]{0,89}[-\w()]", "Use up to 90 letters, digits and - _ . ( ), with no dot last.", lower=False
)
LOCATION = pattern_validator(r"[a-z0-9]{2,40}", "Enter a location's short name, such as westeurope.")
POOL = pattern_validator(r"[a-z][a-z0-9]{0,11}", "Use up to 12 letters and digits, starting with a letter.")
SIZE = pattern_validator(r"[-\w]{2,64}", "Enter a size such as Standard_D4ds_v5.", lower=False)
PREFIX = pattern_validator(r"[a-z0-9]([-a-z0-9]{0,52}[a-z0-9])?", "Use up to 54 letters, digits and hyphens.")
SUBNET = pattern_validator(
    r"(?i)/subscriptions/[-\w]{36}/resourceGroups/[-\w.()]{1,90}/providers/Microsoft\.Network"
    r"/virtualNetworks/[-\w.]{1,64}/subnets/[-\w.]{1,80}",
    "Enter the subnet's whole resource ID, from /subscriptions/ on.",
    lower=False,
)
DEFAULT_SIZE = "Standard_D4ds_v5"
DEFAULT_POOL = "system"


def _address(text: str) -> str:
    try:
        return str(IPv4Address(text))
    except ValueError:
        raise ValueError("Enter an IPv4 address.") from None


class AKSNodePool(Settings):
    name: Annotated[str, POOL] = Field(min_length=1, title="Pool name")
    count: Count = Field(
        None, ge=0, le=1000, title="Nodes", description="If empty, it starts with 1 and is not resized."
    )
    vm_size: Annotated[str, SIZE] = Field("", title="VM size", description=f"By default, {DEFAULT_SIZE}.")
    os_disk_size_gb: Count = Field(None, ge=30, le=2048, title="Disk size (GB)")
    min_count: Count = Field(None, ge=0, le=1000, title="Autoscale from")
    max_count: Count = Field(None, ge=1, le=1000, title="Autoscale up to")
    mode: Literal["", "System", "User"] = Field(
        "", title="Mode", description="With no System pool named, the first is one."
    )
    orchestrator_version: Version = Field("", title="Version", description="Keeps the pool at an older version.")
    node_labels: NodeLabels = Field({}, max_length=100, title="Node labels")

    @model_validator(mode="after")
    def _sizes_agree(self) -> Self:
        if (self.min_count is None) != (self.max_count is None):
            raise SettingError("maxCount" if self.max_count is None else "minCount", "Autoscaling needs both bounds.")
        if self.max_count and self.count is not None:
            raise SettingError("count", "The autoscaler sets this. Leave it out.")
        if self.max_count and (self.min_count or 0) > self.max_count:
            raise SettingError("maxCount", "This cannot be below the lower bound.")
        return self


class AKSConfig(HostedConfig):
    IDENTITY_KEYS = ("subscriptionId", "resourceGroup", "clusterName")
    CREATION_KEYS = (
        "location", "dnsPrefix", "networkPlugin", "networkPolicy", "podCidr", "serviceCidr", "dnsServiceIp", "subnetId"
    )  # fmt: skip

    subscription_id: Annotated[str, GUID] = Field(min_length=1, title="Subscription ID")
    resource_group: Annotated[str, GROUP] = Field(
        min_length=1, title="Resource group", description="It is created if it is missing."
    )
    location: Annotated[str, LOCATION] = Field(
        "", title="Location", description="Such as westeurope. Leave it empty to attach a cluster."
    )
    cluster_name: Annotated[str, Trait.ADVANCED] = Field(
        "", max_length=100, title="Name in AKS", description="By default, its name here."
    )
    dns_prefix: Annotated[str, PREFIX, Trait.ADVANCED] = Field(
        "", title="DNS prefix", description="Of the API server's name."
    )
    network_plugin: Annotated[Literal["", "overlay", "azure", "kubenet"], Trait.ADVANCED] = Field(
        "", title="Pod network", description="Overlay by default. With azure, pods take the subnet's addresses."
    )
    network_policy: Annotated[Literal["", "azure", "calico"], Trait.ADVANCED] = Field(
        "", title="Network policies", description="By default nothing enforces them, nor a project's isolation."
    )
    pod_cidr: Annotated[Range, Trait.ADVANCED] = Field("", title="Pod range")
    service_cidr: Annotated[Range, Trait.ADVANCED] = Field("", title="Service range")
    dns_service_ip: Annotated[str, AfterValidator(_address), Trait.ADVANCED] = Field(
        "", title="DNS address", description="Inside the service range; by default its tenth address."
    )
    subnet_id: Annotated[str, SUBNET, Trait.ADVANCED] = Field(
        "", title="Subnet", description="Its resource ID. By default, AKS creates a network."
    )
    node_pools: list[AKSNodePool] = Field([], max_length=100)

    @property
    def system_pools(self) -> list[AKSNodePool]:
        named = [pool for pool in self.node_pools if pool.mode == "System"]
        return named if named or self.attach else [pool for pool in self.node_pools if not pool.mode][:1]

    @model_validator(mode="after")
    def _can_be_created(self) -> Self:
        if self.attach:
            return self
        if not self.location:
            raise SettingError("location", REQUIRED)
        self.node_pools = self.node_pools or [AKSNodePool(name=DEFAULT_POOL)]
        if not self.system_pools:
            raise SettingError("nodePools", "A cluster needs a pool of the mode System.")
        return self

    @model_validator(mode="after")
    def _pools_agree(self) -> Self:
        for number, pool in enumerate(self.node_pools):
            if pool.name in (earlier.name for earlier in self.node_pools[:number]):
                raise SettingError(f"nodePools.{number}.name", "Another pool has this name.")
            if pool in self.system_pools and 0 in (pool.count, pool.min_count):
                key = "count" if pool.count == 0 else "minCount"
                raise SettingError(f"nodePools.{number}.{key}", "A System pool needs at least one node.")
        return self

    @model_validator(mode="after")
    def _ranges_agree(self) -> Self:
        services = IPv4Network(self.service_cidr) if self.service_cidr else None
        if self.pod_cidr and self.network_plugin == "azure":
            raise SettingError("podCidr", "With this network, pods take the subnet's addresses. Leave this out.")
        if services and services.prefixlen > 28:
            raise SettingError("serviceCidr", "Enter a /28 or more.")
        if services and self.pod_cidr and services.overlaps(IPv4Network(self.pod_cidr)):
            raise SettingError("serviceCidr", "This overlaps the pod range.")
        if self.dns_service_ip and not (services and IPv4Address(self.dns_service_ip) in services):
            raise SettingError("dnsServiceIp", "Give a service range that holds this address.")
        return self


class AzureCredential(Settings):
    tenant_id: Annotated[str, DIRECTORY] = Field(
        min_length=1, title="Directory (tenant) ID", description="The ID or domain of the Microsoft Entra directory."
    )
    client_id: Annotated[str, GUID] = Field(
        min_length=1, title="Application (client) ID", description="The ID of the service principal's application."
    )
    client_secret: Annotated[str, TOKEN, Trait.SECRET] = Field(
        min_length=1,
        title="Client secret",
        description="Its value, not its ID. The application needs the role Contributor on the resource group.",
    )
    endpoint: Endpoint = Field("", title="API endpoint", description="By default, https://management.azure.com.")
    token_endpoint: Endpoint = Field(
        "", title="Sign-in endpoint", description="By default, https://login.microsoftonline.com."
    )

    @property
    def identity(self) -> str:
        return f"the application {self.client_id}"
