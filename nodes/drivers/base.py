"""What a node driver is: something that makes, powers and removes machines that answer SSH.

Each method can run twice, and raises a reconcile outcome when it cannot finish. Its messages are shown to people, so
they never hold a secret.
"""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Network
from typing import Any, Generic, Literal, TypeVar

from clusters.values.addressing import Addressing
from console.core.values.nested import Settings

Power = Literal["on", "off", "missing"]
Config = TypeVar("Config", bound=Settings)
#: Why a node waits, where its driver has no machine to lend it.
TOO_FEW = "TooFewHosts"


@dataclass(frozen=True)
class Account:
    """In whose name a driver acts."""

    #: Of the driver's `credential_schema`, as it is now. None where the template names no credential.
    credential: Any = field(repr=False)
    #: Marks machines as this tenant's, on this console.
    tenant: uuid.UUID
    #: Whether a superuser supplied all the settings, and so any address among them.
    trusted: bool


@dataclass(frozen=True)
class Machine(Generic[Config]):
    """All of this is stored before the machine is made, so that a second try finds the first one's work."""

    #: What marks the machine as ours.
    uid: uuid.UUID
    hostname: str
    cluster: uuid.UUID
    config: Config = field(repr=False)
    account: Account
    authorized_key: str
    #: The driver's own notes. Stored encrypted.
    state: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Placement:
    """What a node asks of a machine that exists already."""

    node: uuid.UUID
    cluster: uuid.UUID
    etcd: bool = False
    #: Whether it is of etcd, the control plane or a load balancer, and so must be inside `control_plane_range`.
    is_core: bool = False
    control_plane_range: IPv4Network | None = None
    #: Where its cluster is, for a template that does not say.
    location: str = ""
    #: The cluster's own ranges, which no host may be inside.
    ranges: tuple[IPv4Network, ...] = ()
    #: Empty for any.
    architectures: tuple[str, ...] = ()


@dataclass(frozen=True)
class Progress:
    log: Callable[[str], Awaitable[None]]
    #: Replaces the machine's stored state.
    save: Callable[[dict[str, Any]], Awaitable[None]]


@dataclass(frozen=True)
class Login:
    address: str
    internal_address: str
    user: str
    #: Where the driver cannot know it, it is pinned at first contact.
    host_key: str = ""
    port: int = 22
    #: Where the machine accepts a key of the driver's making, and not `authorized_key`.
    key: str = field(default="", repr=False)
    #: False where the address came from someone other than a superuser, whoever wrote the template.
    trusted: bool = True


@dataclass(frozen=True)
class Tagged:
    """A machine that carries Moorage's tag."""

    #: The node's uid in hex, or at least its first 12 digits.
    node: str
    #: How a person would find it.
    description: str


@dataclass(frozen=True)
class Choice:
    value: str
    label: str


class CredentialDriver:
    """The part of a driver that credentials need. The driver `ssh` has no other."""

    name: str
    #: The settings of a credential. Its form and its validation follow from this.
    credential_schema: type[Settings] | None = None
    superuser_only = False

    def missing(self) -> str:
        """What this console lacks to run the driver, with the remedy. Empty if nothing."""
        return ""

    async def test(self, account: Account) -> str | None:
        """Try the credential, and say what it is good for. None where only a template can show that."""
        return None


class Driver(CredentialDriver, ABC, Generic[Config]):
    #: The settings of a template. Its form and its validation follow from this.
    config_schema: type[Config]
    needs_credential = False
    #: False where the public address is translated, so that a cluster's components cannot listen on it.
    can_use_public_address = True
    #: How long a machine may take to answer SSH once `create` has returned.
    boot_seconds: float = 300
    #: What a new machine's state takes from that of the cluster's others.
    shared_state: tuple[str, ...] = ()
    #: Its machines exist before their nodes and after them, and it cannot switch their power.
    lends = False
    #: `remove` may leave the machine running, so it is marked when it is set up and cleaned before it is removed.
    may_leave_machine = False

    def unavailable(self, config: Config) -> str:
        """Why this console cannot make such a machine, with the remedy. Empty if it can. Makes no call."""
        return self.missing()

    def conflict(self, config: Config, addressing: Addressing) -> str:
        """Why such machines cannot join a cluster with these ranges. Empty if they can. Makes no call."""
        return ""

    def reserve(self, placement: Placement, config: Config, account: Account) -> None:
        """For a driver that lends: set a machine aside before `create`, or raise Wait. Makes no call."""

    def initial_state(self) -> dict[str, Any]:
        return {}

    def parting_state(self, state: dict[str, Any]) -> dict[str, Any]:
        """A machine's state, as another console needs it."""
        return state

    async def check(self, config: Config, account: Account) -> None:
        """Ask the provider whether it would accept these settings."""

    async def choices(self, setting: str, chosen: Mapping[str, str], account: Account) -> list[Choice]:
        """What a setting with the trait PICKED can be, given the others chosen so far. Keys are as in the API."""
        return []

    async def tagged(self, config: Config, account: Account) -> list[Tagged] | None:
        """The tenant's machines, wherever these settings would put one. None where the provider cannot list them."""
        return None

    async def address(self, machine: Machine[Config]) -> str | None:
        """Where the console reaches it now, if that can change when the machine starts again."""
        return None

    @abstractmethod
    def describe(self, machine: Machine[Config]) -> str:
        """How a person would find the machine without Moorage. Makes no call."""

    @abstractmethod
    async def create(self, machine: Machine[Config], progress: Progress) -> Login:
        """Returns once the machine runs and has its addresses."""

    @abstractmethod
    async def remove(self, machine: Machine[Config]) -> None:
        """Returns once the machine, and all that was made for it alone, is gone."""

    @abstractmethod
    async def power(self, machine: Machine[Config]) -> Power: ...

    @abstractmethod
    async def set_power(self, machine: Machine[Config], on: bool) -> None: ...
