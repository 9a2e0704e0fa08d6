"""What a template of the driver `inventory` says."""

from typing import Annotated

import asyncssh
from django.core.exceptions import ValidationError
from pydantic import AfterValidator, Field

from console.core import names, ssh
from console.core.nested import Settings, Trait

from ..hosts.keys import LONGEST_KEY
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


def _public_key(text: str) -> str:
    if "PRIVATE KEY" in text:
        raise ValueError("This is a private key. Give the public one: the file that ends in .pub.")
    if sum(line.startswith(("ssh-", "ecdsa-", "sk-")) for line in text.splitlines()) > 1:
        raise ValueError("Enter one key.")
    try:
        return ssh.public_text(asyncssh.import_public_key(text.lstrip("\ufeff")))
    except ValueError:
        raise ValueError("Enter an SSH public key, as in a .pub file.") from None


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
    authorized_key: Annotated[str, AfterValidator(_public_key), Trait.MULTILINE, Trait.ADVANCED] = Field(
        "",
        title="Extra SSH public key",
        description="It opens each host for as long as that is lent.",
        max_length=LONGEST_KEY,
    )
