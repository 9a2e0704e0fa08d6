"""The settings that every hosted cluster has."""

import re
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from console.core.values import names
from console.core.values.nested import SettingError, Settings
from nodes.drivers.cloud.settings import ipv4_range


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Enter a whole number.")
    return value


def _node_labels(labels: dict[str, str]) -> dict[str, str]:
    for key, value in labels.items():
        if not (names.is_key(key) and names.is_label_value(value)):
            raise ValueError(f"'{key[:80]}={value[:80]}' is not a Kubernetes label.")
    return labels


def parse_version(text: str) -> str:
    text = text.strip().removeprefix("v")
    if text and not re.fullmatch(r"1\.[0-9]{1,3}(\.[0-9]{1,3}(-gke\.[0-9]{1,9})?)?", text):
        raise ValueError("Enter a version such as 1.34 or 1.34.1.")
    return text


Version = Annotated[str, AfterValidator(parse_version)]
Count = Annotated[int | None, BeforeValidator(_refuse_boolean)]
Range = Annotated[str, AfterValidator(ipv4_range)]
NodeLabels = Annotated[dict[str, str], AfterValidator(_node_labels)]


class HostedConfig(Settings):
    #: The keys that say which cluster this is.
    IDENTITY_KEYS: ClassVar[tuple[str, ...]]
    #: The keys that apply only when the cluster is created.
    CREATION_KEYS: ClassVar[tuple[str, ...]]

    cloud_credential_name: str = Field(max_length=253, pattern=r"^[ -~]+$", title="Credential")
    attach: bool = Field(
        False,
        title="Attach an existing cluster",
        description="Moorage then changes only what you set here, and deletes neither the cluster nor a pool.",
    )
    cluster_name: str = ""

    @model_validator(mode="after")
    def _refuse_creation_keys_when_attached(self) -> Self:
        for key in self.CREATION_KEYS:
            if self.attach and key in self.stored():
                raise SettingError(key, "This applies only when a cluster is created. Leave it out to attach one.")
        return self

    def stored(self) -> dict[str, Any]:
        """Leave out defaults, so that the cloud chooses whatever is unset."""
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
