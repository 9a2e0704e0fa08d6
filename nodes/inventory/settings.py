"""The settings of a node template of the driver `inventory`, and the rules for tags."""

from typing import Annotated

from django.core.exceptions import ValidationError
from pydantic import AfterValidator, Field

from console.core.values import names
from console.core.values.nested import Settings, Trait
from nodes.ssh.keys import MAX_KEY_LENGTH, public_key

MAX_VALUE_LENGTH = 256


def validate_tags(tags: dict[str, str]) -> None:
    """A key follows the rules for labels. A value is free text, since sizes and images have all kinds of names."""
    names.validate_annotations(tags)
    for key, value in tags.items():
        if len(value) > MAX_VALUE_LENGTH or not value.isprintable():
            raise ValidationError(f"The value of '{key}' must be one line of at most {MAX_VALUE_LENGTH} characters.")


def format_tags(tags: dict[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in sorted(tags.items()))


DRIVER = "inventory"


def _check_name(text: str) -> str:
    if not names.is_dns_label(text):
        raise ValueError("Enter its name, which has lower-case letters, digits and hyphens.")
    return text


def _check_tags(tags: dict[str, str]) -> dict[str, str]:
    try:
        validate_tags(tags)
    except ValidationError as error:
        raise ValueError(error.messages[0]) from None
    return tags


class InventoryConfig(Settings):
    location: Annotated[str, AfterValidator(_check_name)] = Field(
        "", title="Location", description="By default, that of the cluster's group, or else any."
    )
    host_cluster: Annotated[str, AfterValidator(_check_name)] = Field(
        "", title="Host cluster", description="By default, any. etcd members are then spread across them."
    )
    tags: Annotated[dict[str, str], AfterValidator(_check_tags)] = Field(
        default_factory=dict, title="Host tags", description="A host must have them all."
    )
    authorized_key: Annotated[str, AfterValidator(public_key), Trait.MULTILINE, Trait.ADVANCED] = Field(
        "",
        title="Extra SSH public key",
        description="It is authorized on each host while the host is lent.",
        max_length=MAX_KEY_LENGTH,
    )
