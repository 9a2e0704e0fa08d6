"""The settings that every cloud has, and the firewall rules that follow from them."""

import hashlib
import re
from ipaddress import IPv4Network
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from console.core.formats import yaml
from console.core.net import downloads
from console.core.values.nested import Settings, Trait
from console.core.values.problems import Invalid
from nodes.ssh.keys import AuthorizedKey

ANYWHERE = "0.0.0.0/0"
SSH_PORT = "22"
API_PORT = "6443"
# Encoded, and together with Moorage's own part, this fits EC2's limit of 16 KiB.
MAX_USER_DATA_BYTES = 10_000
# The three lists together fit the 60 rules of an EC2 security group.
MAX_ENTRIES = 20


class Rule(NamedTuple):
    protocol: str
    #: One port, or `first-last`.
    ports: str
    sources: tuple[str, ...]


def pattern_validator(pattern: str, message: str, *, lower: bool = True) -> AfterValidator:
    def check(text: str) -> str:
        text = text.lower() if lower else text
        if text and not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(message)
        return text

    return AfterValidator(check)


def words(value: Any) -> Any:
    """Parses a list, or text that is separated by commas, spaces or newlines."""
    entries = [value] if isinstance(value, str | int) else value
    if not isinstance(entries, list) or not all(isinstance(entry, str | int) for entry in entries):
        return value
    items = list(dict.fromkeys(word for entry in entries for word in str(entry).replace(",", " ").split()))
    if len(items) > MAX_ENTRIES:
        raise ValueError(f"Give at most {MAX_ENTRIES}.")
    return items


def ipv4_range(text: str) -> str:
    try:
        network = IPv4Network(text, strict=False)
    except ValueError:
        raise ValueError(f"'{text[:50]}' is not an IPv4 address or a range such as 203.0.113.0/24.") from None
    if text.partition("/")[0] != str(network.network_address):
        raise ValueError(f"{text} does not start at the beginning of its range. That would be {network}.")
    return str(network)


def _sources(entries: list[str]) -> list[str]:
    if not entries:
        raise ValueError("Give at least one range, which must hold the console's address.")
    return sorted({ipv4_range(entry) for entry in entries})


def _ports(entries: list[str]) -> list[str]:
    ports = set()
    for entry in entries:
        match = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?(?:/(tcp|udp))?", entry.lower())
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not match or not 0 < first <= last < 65536:
            raise ValueError(f"'{entry[:50]}' is not a port such as 443, 53/udp or 30000-32767.")
        span = f"{first}-{last}" if last > first else str(first)
        ports.add(f"{span}/{match[3] or 'tcp'}")
    return sorted(ports)


def _endpoint(text: str) -> str:
    try:
        if text:
            downloads.validate_url(text)
    except ValidationError as error:
        raise ValueError(error.messages[0]) from None
    if urlsplit(text).query or urlsplit(text).fragment:
        raise ValueError("Enter the API's URL with no query and no fragment.")
    return text.rstrip("/")


def _user_data(text: str) -> str:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()
    if len(text.encode()) > MAX_USER_DATA_BYTES:
        raise ValueError(f"This can have at most {MAX_USER_DATA_BYTES:,} bytes.")
    if not text or text.startswith("#!"):
        return text
    if text.partition("\n")[0].strip().lower() != "#cloud-config":
        raise ValueError("Start it with #cloud-config on a line of its own or, for a script, with #!.")
    # cloud-init would skip invalid YAML, and only log that on the machine.
    try:
        documents = yaml.load_all(text, "")
    except Invalid as invalid:
        [problem] = invalid.problems
        raise ValueError(f"Line {problem.line}: {problem.message}" if problem.line else problem.message) from None
    if len(documents) > 1 or not all(isinstance(document, dict) for document in documents):
        raise ValueError("A #cloud-config file is one mapping, such as `packages: [jq]`.")
    return text


#: Checked early, because an SDK's error about an invalid header would quote the secret.
TOKEN = pattern_validator(r"[!-~]{1,8192}", "Paste it alone: it has no spaces, line breaks or accents.", lower=False)
Endpoint = Annotated[str, AfterValidator(_endpoint), Trait.SUPERUSER, Trait.ADVANCED]
Sources = Annotated[list[str], BeforeValidator(words), AfterValidator(_sources)]


class CloudConfig(Settings):
    """The template settings that all clouds share. Forms show them after the driver's own."""

    ssh_ranges: Sources = Field(
        [ANYWHERE], title="SSH from", description="The ranges that may reach port 22. Include the console's address."
    )
    api_ranges: Sources = Field(
        [ANYWHERE],
        title="Kubernetes API from",
        description="The ranges that may reach port 6443. Include the console's address, and those of kubectl's users.",
    )
    open_port: Annotated[list[str], BeforeValidator(words), AfterValidator(_ports), Trait.ADVANCED] = Field(
        [],
        title="Ports open to everyone",
        description="Ports that any address may reach, such as 443, 53/udp or 30000-32767.",
    )
    ssh_user: Annotated[
        str,
        pattern_validator(
            r"(?!root$)[a-z_][-a-z0-9_]{0,31}", "Enter a user name other than root, of a-z, digits, - and _."
        ),
        Trait.ADVANCED,
    ] = Field(
        "moorage", title="SSH user", description="The user that is created at first boot, with passwordless sudo."
    )
    userdata: Annotated[str, AfterValidator(_user_data), Trait.MULTILINE, Trait.ADVANCED] = Field(
        "",
        title="User data",
        description="A #cloud-config file or a script, which cloud-init runs beside Moorage's own. Keep secrets out.",
    )
    pods_read_metadata: Annotated[bool, Trait.ADVANCED] = Field(
        False,
        title="Let pods read the metadata service",
        description="Some storage drivers need it. Every pod can then read the user data, and so the SSH host key.",
    )
    authorized_key: AuthorizedKey = None

    @model_validator(mode="before")
    @classmethod
    def _blank_ranges_are_empty(cls, data: Any) -> Any:
        """Makes blank ranges an error. They would otherwise get the default, which is open to everyone."""
        if not isinstance(data, dict):
            return data
        blank = [
            key for key, value in data.items() if key.lower() in ("sshranges", "apiranges") and value in (None, "")
        ]
        return data | {key: [] for key in blank}

    @classmethod
    def declared(cls, trait: Trait | None = None) -> dict[str, Any]:
        shared = {info.alias for info in CloudConfig.model_fields.values()}
        return dict(sorted(super().declared(trait).items(), key=lambda item: item[0] in shared))

    @property
    def rules(self) -> list[Rule]:
        sources = {("tcp", SSH_PORT): self.ssh_ranges, ("tcp", API_PORT): self.api_ranges}
        for entry in self.open_port:
            ports, protocol = entry.split("/")
            sources[protocol, ports] = [ANYWHERE]
        return [Rule(*key, tuple(ranges)) for key, ranges in sources.items()]

    @property
    def rules_digest(self) -> str:
        """Part of the firewall's name. A firewall is never edited: new machines get a new one with the new rules."""
        return hashlib.sha256(repr([tuple(rule) for rule in self.rules]).encode()).hexdigest()[:8]
