"""`customConfig`: how to reach a host that Moorage did not make."""

import re
from ipaddress import IPv4Address, ip_address
from typing import Annotated, Self

from django.core.exceptions import ValidationError
from pydantic import AfterValidator, Field, model_validator

from console.core.values import names
from console.core.values.nested import SettingError

from .keys import SshKey

DOCKER_SOCKETS = ("/var/run/docker.sock", "/run/docker.sock")


def read_address(text: str) -> str:
    try:
        return str(ip_address(text))
    except ValueError:
        name = text.lower().removesuffix(".")
    if not names.is_dns_name(name) or name.replace(".", "").isdecimal():
        hint = " The user and the port have fields of their own." if re.search("[@:]", text) else ""
        raise ValueError(f"Enter an IP address or a host name.{_prefix_hint(text) or hint}")
    return name


def read_internal_address(text: str) -> str:
    try:
        return str(IPv4Address(text))
    except ValueError:
        raise ValueError(f"Enter an IPv4 address that one of the host's interfaces has.{_prefix_hint(text)}") from None


def _prefix_hint(text: str) -> str:
    prefix = re.fullmatch(r"[0-9a-fA-F.:]+(/[0-9]{1,3})", text)
    return f" It must be one host's, with no {prefix[1]} after it." if prefix else ""


def read_user(text: str) -> str:
    if not re.fullmatch(r"\w[-\w.@]{0,63}", text, re.A):
        raise ValueError("Enter a user name of up to 64 letters, digits and - _ . @")
    return text


def read_fingerprint(text: str) -> str:
    match = re.search(r"(?i:SHA256):([A-Za-z0-9+/]{43})(?![A-Za-z0-9+/])", text)
    if not match:
        raise ValueError("Enter it as `ssh-keygen -l` prints it: SHA256: and 43 characters.")
    return f"SHA256:{match[1]}"


def _socket(text: str) -> str:
    path = text.removeprefix("unix://")
    if not re.fullmatch(r"(/[-\w.]+)+", path, re.A) or len(path) > 100 or "/.." in path:
        raise ValueError("Enter an absolute path of up to 100 letters, digits and - _ . /")
    return path


def _labels(pairs: dict[str, str]) -> dict[str, str]:
    try:
        names.validate_labels(pairs)
    except ValidationError as error:
        raise ValueError(error.messages[0]) from None
    return pairs


class Access(SshKey):
    """One hop."""

    address: Annotated[str, AfterValidator(read_address)] = Field(
        title="Address", description="An IP address or a name."
    )
    port: int = Field(22, title="SSH port", ge=1, le=65535)
    user: Annotated[str, AfterValidator(read_user)] = Field(
        "root", title="User", description="root, or a user who may use sudo with no password."
    )
    ssh_credential: str = Field("", title="Stored key", max_length=253)
    host_key_fingerprint: Annotated[str, AfterValidator(read_fingerprint)] = Field(
        "",
        title="Host key fingerprint",
        description="By default it is pinned at first contact. Give it to check that, or to accept a new key.",
    )

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        if self.ssh_key and self.ssh_credential:
            raise SettingError("sshKey", "Give a key or name a stored one, but not both.")
        return self


class CustomConfig(Access):
    internal_address: Annotated[str, AfterValidator(read_internal_address)] = Field(
        "", title="Internal address", description="Where the other nodes reach it. By default, where SSH arrives."
    )
    docker_socket: Annotated[str, AfterValidator(_socket)] = Field(
        "", title="Runtime socket", description="Where containerd is to listen, if not in its usual place."
    )
    label: Annotated[dict[str, str], AfterValidator(_labels)] = Field(default_factory=dict, title="Node labels")
    #: A bastion without a key of its own uses the host's.
    bastion: Access | None = None
