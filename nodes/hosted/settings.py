"""The settings that every hosted cluster has."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from console.core.values import names
from console.core.values.nested import SettingError, Settings
from nodes.drivers.cloud.settings import ipv4_range


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Enter a whole number.")
    return value


def _node_labels(labels: dict[str, str]) -> dict[str, str]:
    for key, value in labels.items():
        if not (names.is_key(key) and names.is_label_value(value)):
            raise ValueError(f"'{key[:80]}={value[:80]}' is not a Kubernetes label.")
    return labels


Count = Annotated[int | None, BeforeValidator(_not_a_switch)]
Range = Annotated[str, AfterValidator(ipv4_range)]
NodeLabels = Annotated[dict[str, str], AfterValidator(_node_labels)]


class HostedConfig(Settings):
    #: The keys that say which cluster this is.
    PLACE: ClassVar[tuple[str, ...]]
    #: The keys that act only when the cluster is created.
    AT_CREATION: ClassVar[tuple[str, ...]]

    cloud_credential_name: str = Field(max_length=253, pattern=r"^[ -~]+$", title="Credential")
    attach: bool = Field(
        False,
        title="Attach an existing cluster",
        description="Moorage then changes only what you set here, and deletes neither the cluster nor a pool.",
    )
    cluster_name: str = ""

    @model_validator(mode="after")
    def _attached_is_not_created(self) -> Self:
        if self.attach and (key := next((each for each in self.AT_CREATION if each in self.stored()), None)):
            raise SettingError(key, "This acts only when a cluster is created. Leave it out to attach one.")
        return self

    def stored(self) -> dict[str, Any]:
        """Without defaults: what is unset is left to the cloud."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
