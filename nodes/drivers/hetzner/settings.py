import re
from ipaddress import IPv4Network
from typing import Annotated

from pydantic import AfterValidator, Field

from console.core.values.nested import Settings, Trait
from nodes.drivers.cloud.driver import PREFIX
from nodes.drivers.cloud.settings import MAX_ENTRIES, TOKEN, CloudConfig, Endpoint, ipv4_range, pattern_validator

PRIVATE_RANGES = tuple(map(IPv4Network, ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")))
#: The gateway of every server's default route.
GATEWAY = IPv4Network("172.31.1.1/32")
NAME = pattern_validator(r"[a-z0-9][-a-z0-9._]{0,63}", "Enter a name or an ID as Hetzner lists it.")
LABEL_PART = r"[a-zA-Z0-9]([-\w.]{0,61}[a-zA-Z0-9])?"


def _network_range(text: str) -> str:
    network = IPv4Network(ipv4_range(text))
    if network.prefixlen > 24 or not any(network.subnet_of(private) for private in PRIVATE_RANGES):
        raise ValueError("Enter a /24 or more within 10.0.0.0/8, 172.16.0.0/12 or 192.168.0.0/16.")
    if network.overlaps(GATEWAY):
        raise ValueError(f"Hetzner keeps {GATEWAY.network_address} for its gateway. Enter a range without it.")
    return str(network)


def _labels(labels: dict[str, str]) -> dict[str, str]:
    for key, value in labels.items():
        if key.startswith((PREFIX, "hetzner.cloud/")):
            raise ValueError(f"The prefix of '{key[:80]}' is reserved. Choose another key.")
        is_key = re.fullmatch(rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{LABEL_PART}", key, re.ASCII)
        if not (is_key and re.fullmatch(f"({LABEL_PART})?", value, re.ASCII)):
            raise ValueError(
                f"In the label '{key[:80]}', key and value can have up to 63 letters, digits and - _ . "
                "and must start and end with a letter or a digit."
            )
    return labels


class HetznerCredential(Settings):
    api_token: Annotated[str, TOKEN, Trait.SECRET] = Field(
        min_length=1, title="API token", description="A Read & Write token, from Security in the Hetzner project."
    )
    endpoint: Endpoint = Field("", title="API endpoint", description="By default, https://api.hetzner.cloud/v1.")


class HetznerConfig(CloudConfig):
    server_location: Annotated[str, NAME, Trait.PICKED] = Field(
        "nbg1", min_length=1, title="Location", description="The name or ID of a Hetzner location, such as fsn1."
    )
    server_type: Annotated[str, NAME, Trait.PICKED] = Field(
        "cx23", min_length=1, title="Server type", description="The name or ID of a type that the location offers."
    )
    image: Annotated[str, NAME, Trait.PICKED] = Field(
        "ubuntu-24.04", min_length=1, title="Image", description="A system image's name, or a snapshot's ID."
    )
    network_range: Annotated[str, AfterValidator(_network_range), Trait.ADVANCED] = Field(
        "10.0.0.0/16",
        title="Private network",
        description="The range of the network that is created for the cluster. All its templates must agree on it.",
    )
    server_label: Annotated[dict[str, str], AfterValidator(_labels), Trait.ADVANCED] = Field(
        {}, max_length=MAX_ENTRIES, title="Server labels", description="Extra Hetzner labels for each server."
    )
