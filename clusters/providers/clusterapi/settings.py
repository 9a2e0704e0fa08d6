"""The schema of `clusterApiConfig`."""

import base64
import re
from contextlib import suppress
from typing import Annotated, Any, Self

from django.core.exceptions import ValidationError
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from clusters.models import Cluster
from console.core.net import downloads
from console.core.values import names, nested
from console.core.values.nested import SettingError, Settings, Trait
from console.core.values.secrets import unpack

COLUMN = "cluster_api_config"
MANIFEST = "deploymentManifest"
ENDPOINT = "configurationEndpoint"
SECRET_VARIABLES = "secretVariables"
#: The variables that are set from other fields, with those fields.
RESERVED_VARIABLES = {"KUBERNETES_VERSION": "kubernetesVersion", "NAMESPACE": "namespace"}
MAX_VALUE_BYTES = 256 * 1024

_IN_MANIFEST = "Each provider spells this in its own way. Put it in the manifest, or in a variable of the template."
#: The keys of Azure Stack HCI's KubernetesProperties that belong elsewhere here, with advice for each.
MISPLACED_KEYS = {
    **dict.fromkeys(("network", "storage", "containerregistry", "nodetype", "imagereference", "vmsize"), _IN_MANIFEST),
    "compute": f"{_IN_MANIFEST} The sizes of pools go in nodePools.",
    "cluster": "Give the version as spec.kubernetesVersion.",
    "clusterapi": "Put its keys directly in clusterApiConfig.",
    "managementstrategy": "The management cluster stays a separate one, as with Distinct. Leave this out.",
    "kubeconfig": "Moorage reads the kubeconfig from the management cluster. Leave this out.",
    "statuses": "These are reported as status.conditions. Leave this out.",
}


def _url(text: str) -> str:
    try:
        downloads.validate_url(text)
    except ValidationError as error:
        raise ValueError(error.messages[0]) from None
    return text


def _dns_name(text: str) -> str:
    if not names.is_dns_name(text):
        raise ValueError("Use lower-case letters, digits, hyphens and dots.")
    return text


def _namespace(text: str) -> str:
    if not names.is_dns_label(text):
        raise ValueError("Use up to 63 lower-case letters, digits and hyphens.")
    return text


def _pin(text: str) -> str:
    if not re.fullmatch(r"([a-z0-9][-a-z0-9]*:)?v?[0-9]+\.[0-9]+(\.[0-9]+[-+.\w]*)?", text, re.ASCII):
        raise ValueError("Enter a version such as v1.11, v1.11.2 or kubeadm:v1.11.2.")
    return text


def _manifest(text: str) -> str:
    with suppress(ValueError):  # Go writes []byte as base64. YAML has a colon, so it is never mistaken for that
        text = base64.b64decode("".join(text.split()), validate=True).decode()
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _variables(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if not re.fullmatch(r"[A-Za-z_]\w{0,199}", name, re.ASCII):
            raise ValueError("A variable's name has only letters, digits and underscores, as in CLUSTER_NAME.")
        if name in RESERVED_VARIABLES:
            raise ValueError(f"{name} comes from {RESERVED_VARIABLES[name]}. Set that instead.")
        if "\x00" in value or len(value.encode()) > MAX_VALUE_BYTES:
            raise ValueError(f"The value of {name} must be text of at most 256 KiB.")
    return variables


Pin = Annotated[str, StringConstraints(max_length=100), AfterValidator(_pin)]
Name = Annotated[str, AfterValidator(_dns_name)]
Value = Annotated[str, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)]
Variables = Annotated[dict[str, Value], Field(max_length=names.MAX_PAIRS), AfterValidator(_variables)]
Manifest = Annotated[str, StringConstraints(strip_whitespace=False), AfterValidator(_manifest)]


class _Part(Settings):
    @model_validator(mode="before")
    @classmethod
    def _refuse_misplaced_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            for key in data:
                if key.lower() in MISPLACED_KEYS:
                    raise SettingError(key, MISPLACED_KEYS[key.lower()])
        return data


class PoolSize(_Part):
    name: Name
    replicas: int = Field(ge=0, le=5000)


class ClusterApiConfig(_Part):
    management_cluster: Name = Field(title="Management cluster")
    namespace: Annotated[str, AfterValidator(_namespace)] = Field(
        "",
        title="Namespace",
        description="On the management cluster. By default the one that the manifest's Cluster names, or default.",
    )
    configuration_endpoint: Annotated[str, StringConstraints(max_length=2000), AfterValidator(_url)] = Field(
        "", title="Template URL", description="A clusterctl template, such as a provider's cluster-template.yaml."
    )
    deployment_manifest: Annotated[Manifest, Trait.SECRET, Trait.MULTILINE] = Field(
        "", title="Manifest", description="In place of a template URL. It is stored encrypted and never shown again."
    )
    variables: Variables = Field(
        {}, title="Variables", description="For the template's ${NAME}, such as WORKER_MACHINE_COUNT."
    )
    secret_variables: Annotated[Variables, Trait.SECRET] = Field(
        {}, title="Secret variables", description="Stored encrypted, and never shown again."
    )
    node_pools: list[PoolSize] = Field([], max_length=200)
    core_provider_version: Pin = Field("", title="Core provider")
    bootstrap_provider_version: Pin = Field("", title="Bootstrap provider")
    control_plane_provider_version: Pin = Field("", title="Control-plane provider")
    infrastructure_provider_version: Pin = Field("", title="Infrastructure provider")

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        """Parse the cluster's settings, and add the stored secrets that they leave out. Raises Invalid."""
        given = nested.parse(cls, cluster.cluster_api_config or {}, COLUMN)
        stored = unpack(cluster.hosted_secrets)
        stored_manifest = "" if given.configuration_endpoint else stored.get(MANIFEST, "")
        secrets = stored.get(SECRET_VARIABLES, {}) | given.secret_variables
        return given.model_copy(
            update={
                "deployment_manifest": given.deployment_manifest
                if given.deployment_manifest.strip()
                else stored_manifest,
                "secret_variables": {name: value for name, value in secrets.items() if value},
            }
        )

    @model_validator(mode="after")
    def _pools_appear_once(self) -> Self:
        if len(self.sizes) != len(self.node_pools):
            raise SettingError("nodePools", "A pool appears twice.")
        return self

    @property
    def sizes(self) -> dict[str, int]:
        return {pool.name: pool.replicas for pool in self.node_pools}

    @property
    def source(self) -> str:
        """The path of the setting that the objects come from."""
        return f"{COLUMN}.{ENDPOINT if self.configuration_endpoint else MANIFEST}"

    @property
    def pins(self) -> dict[tuple[str, str], str]:
        """The required provider versions, by the provider's type in clusterctl's inventory and in messages."""
        pins = {
            ("CoreProvider", "core"): self.core_provider_version,
            ("BootstrapProvider", "bootstrap"): self.bootstrap_provider_version,
            ("ControlPlaneProvider", "control-plane"): self.control_plane_provider_version,
            ("InfrastructureProvider", "infrastructure"): self.infrastructure_provider_version,
        }
        return {key: pin for key, pin in pins.items() if pin}

    def source_text(self, cluster: Cluster) -> str:
        """Return the manifest or the stored template, or "" if the template has not been downloaded yet."""
        return self.deployment_manifest or unpack(cluster.provider_secrets).get(self.configuration_endpoint, "")

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
