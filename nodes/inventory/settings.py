"""What a template of the driver `inventory` says."""

from typing import Annotated

from django.core.exceptions import ValidationError
from pydantic import AfterValidator, Field

from console.core.values import names
from console.core.values.nested import Settings, Trait
from nodes.ssh.keys import MAX_KEY_LENGTH, public_key

from .tags import validate_tags

DRIVER = "inventory"


def _name(text: str) -> str:
    if not names.is_dns_label(text):
        raise ValueError("Enter its name, which has lower-case letters, digits and hyphens.")
    return text


def _tags(tags: dict[str, str]) -> dict[str, str]:
    try:
        validate_tags(tags)
    except ValidationError as error:
        raise ValueError(error.messages[0]) from None
    return tags


class InventoryConfig(Settings):
    location: Annotated[str, AfterValidator(_name)] = Field(
        "", title="Location", description="By default, that of the cluster's group, or else any."
    )
    host_cluster: Annotated[str, AfterValidator(_name)] = Field(
        "", title="Host cluster", description="By default, any. etcd members are then spread across them."
    )
    tags: Annotated[dict[str, str], AfterValidator(_tags)] = Field(
        default_factory=dict, title="Host tags", description="A host must have them all."
    )
    authorized_key: Annotated[str, AfterValidator(public_key), Trait.MULTILINE, Trait.ADVANCED] = Field(
        "",
        title="Extra SSH public key",
        description="It opens each host for as long as that is lent.",
        max_length=MAX_KEY_LENGTH,
    )
