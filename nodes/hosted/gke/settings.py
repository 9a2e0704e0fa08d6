"""The schema of `gkeConfig`."""

from typing import Annotated, NoReturn

from pydantic import AfterValidator, Field

from console.core.values.nested import Settings, Trait
from nodes.drivers.cloud.settings import pattern_validator
from nodes.hosted.settings import Count, HostedConfig, NodeLabels, Range, Version, parse_version

PROJECT = pattern_validator(
    r"([a-z0-9.-]{1,63}:)?[a-z0-9][-a-z0-9]{0,62}", "Enter the project's ID, such as shop-123456."
)
ZONE = pattern_validator(
    r"[a-z]{2,20}-[a-z]{2,20}[0-9]{1,2}(-[a-z])?", "Enter a zone such as europe-west1-b, or a region."
)
NAME = pattern_validator(
    r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", "Use up to 40 letters, digits and hyphens, starting with a letter."
)
DEFAULT_POOL = "default-pool"
DEFAULT_NODE_COUNT = 3


def _no_path(_: str) -> NoReturn:
    raise ValueError(
        "The server opens no files: only `./run apply` reads credentialPath. "
        "Store the key as a credential of the driver 'gke', and name that in cloudCredentialName."
    )


def _initial_version(text: str) -> str:
    return text if text in ("latest", "-") else parse_version(text)


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("Use one line, with no control characters.")
    return text


#: As in Go, zero is the same as leaving it out.
Amount = Annotated[Count, AfterValidator(lambda number: number or None)]


class GKEUpdateConfig(Settings):
    node_count: Amount = Field(
        None, ge=0, le=1000, title="Resize the pool to", description="In each zone. Empty or 0 leaves it as it is."
    )
    master_version: Version = Field(
        "", title="Control plane version", description="Upgrades it separately from the nodes."
    )
    node_version: Version = Field(
        "", title="Node version", description="Of this pool; by default the cluster's Kubernetes version."
    )


class GKEConfig(HostedConfig):
    IDENTITY_KEYS = ("projectId", "zone", "clusterName")
    CREATION_KEYS = (
        "initialNodeCount",
        "initialClusterVersion",
        "clusterIpv4Cidr",
        "description",
        "enableAlphaFeature",
    )

    project_id: Annotated[str, PROJECT] = Field(min_length=1, title="Project ID")
    zone: Annotated[str, ZONE] = Field(
        min_length=1, title="Zone", description="Such as europe-west1-b. With a region, nodes run in three zones."
    )
    cluster_name: Annotated[str, Trait.ADVANCED] = Field(
        "", max_length=100, title="Name in GKE", description="By default, its name here."
    )
    initial_node_count: Amount = Field(
        None, ge=0, le=1000, title="Nodes to start with", description=f"In each zone; {DEFAULT_NODE_COUNT} by default."
    )
    machine_type: Annotated[str, NAME] = Field(
        "", title="Machine type", description="Such as e2-standard-4. A change replaces the pool's nodes."
    )
    disk_size_gb: Annotated[Amount, Trait.ADVANCED] = Field(
        None, ge=0, le=65536, title="Disk size (GB)", description="A change replaces the pool's nodes."
    )
    node_pool_id: Annotated[str, NAME, Trait.ADVANCED] = Field(
        "", title="Node pool", description="The pool that these settings apply to; by default the first."
    )
    initial_cluster_version: Annotated[str, AfterValidator(_initial_version), Trait.ADVANCED] = Field(
        "", title="Version to start with", description="By default, the lowest version that is set here."
    )
    cluster_ipv4_cidr: Annotated[Range, Trait.ADVANCED] = Field(
        "", title="Pod range", description="Such as 10.96.0.0/14."
    )
    description: Annotated[str, AfterValidator(_printable), Trait.ADVANCED] = Field(
        "", max_length=500, title="Description in GKE"
    )
    enable_alpha_feature: Annotated[bool, Trait.ADVANCED] = Field(
        False, title="Alpha features", description="It can never be upgraded, and Google deletes it after 30 days."
    )
    labels: Annotated[NodeLabels, Trait.ADVANCED] = Field({}, max_length=100, title="Node labels")
    credential_path: Annotated[str, AfterValidator(_no_path)] = Field("", description="Read only by `./run apply`.")
    update_config: GKEUpdateConfig = GKEUpdateConfig()
