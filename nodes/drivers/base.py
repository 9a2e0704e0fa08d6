"""The interface of a node driver, which creates, powers and removes machines that answer SSH.

To add a driver:

1. Declare its template settings, and its credential settings if it has any, as subclasses of `Settings`.
2. Subclass `Driver`. For a cloud with a Python SDK, `cloud.driver.CloudDriver` and `cloud.api.Api` do much of the work.
3. Register an instance, as `registry.register` describes.
4. Add a harness to `HARNESSES` in tests/nodes/drivers/test_conformance.py, which checks the rules given here.

Storage, validation, forms and the reference follow from the settings, so give each a `title` and a `description`.
Mark a setting with traits, as in `token: Annotated[str, Trait.SECRET]`:

- SECRET: stored encrypted, and never shown or returned.
- PICKED: the form offers the values that `Driver.choices` returns.
- SUPERUSER: only a superuser may set or change it. Use it for an API endpoint.
- ADVANCED: folded away in the form.
- MULTILINE: shown as a text area.
"""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network
from typing import Any, Generic, Literal, TypeVar

from clusters.values.addressing import Addressing
from console.core.values.nested import Settings

Power = Literal["on", "off", "missing"]
Config = TypeVar("Config", bound=Settings)
#: The reason with which `Driver.reserve` raises Wait when no host is free.
TOO_FEW_HOSTS = "TooFewHosts"


@dataclass(frozen=True)
class Account:
    """The credential and the tenant for which a driver acts."""

    #: An instance of the driver's `credential_schema`, with the current secrets. None if the template has none.
    credential: Any = field(repr=False)
    #: The tenant's UID. Tag machines with it, so that `Driver.tagged` finds only this tenant's, on this console.
    tenant: uuid.UUID
    #: Whether a superuser wrote all the settings. Pass it to `addresses.resolve` for any address among them.
    trusted: bool


@dataclass(frozen=True)
class Machine(Generic[Config]):
    """One node's machine. All of this is stored before `Driver.create` is first called."""

    #: The node's UID. Tag the machine with it, since host names are not unique.
    uid: uuid.UUID
    hostname: str
    cluster: uuid.UUID
    #: The template's settings as they were when the node was created.
    config: Config = field(repr=False)
    account: Account
    #: The SSH public key with which Moorage will log in.
    authorized_key: str
    #: The driver's own JSON data: from `Driver.initial_state`, or as last saved. It is stored encrypted.
    state: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Placement:
    """What a node requires of an existing host, for `Driver.reserve`."""

    node: uuid.UUID
    cluster: uuid.UUID
    etcd: bool = False
    #: Whether it runs etcd, the control plane or a load balancer, and so must be inside `control_plane_range`.
    is_core: bool = False
    control_plane_range: IPv4Network | None = None
    #: The cluster's location, which applies if the template names none.
    location: str = ""
    #: The cluster's own address ranges, which must not contain the host.
    ranges: tuple[IPv4Network, ...] = ()
    #: The acceptable CPU architectures. Empty means any.
    architectures: tuple[str, ...] = ()


@dataclass(frozen=True)
class Progress:
    """The callbacks that `Driver.create` gets."""

    #: Adds a line to the node's log.
    log: Callable[[str], Awaitable[None]]
    #: Replaces the stored `Machine.state`, for later calls. The current `Machine` object does not change.
    save: Callable[[dict[str, Any]], Awaitable[None]]


@dataclass(frozen=True)
class Login:
    """How to reach a new machine over SSH."""

    address: str
    #: The IPv4 address at which the cluster's other machines reach it.
    internal_address: str
    #: Root, or a user with passwordless sudo.
    user: str
    #: The SSH host public key. If empty, the key that is seen on first contact is pinned.
    host_key: str = ""
    port: int = 22
    #: A private key, if the machine accepts one that the driver generated instead of `Machine.authorized_key`.
    key: str = field(default="", repr=False)
    #: False if the address came from someone other than a superuser, regardless of who wrote the template.
    trusted: bool = True


@dataclass(frozen=True)
class Tagged:
    """A machine that carries Moorage's tags."""

    #: The node's UID in hex, or at least its first 12 digits.
    node: str
    #: Enough for a person to find the machine at the provider.
    description: str


@dataclass(frozen=True)
class Choice:
    value: str
    label: str


@dataclass(frozen=True)
class Network:
    #: The range of the machines' internal addresses. None if the provider chooses it.
    hosts: IPv4Network | None = None
    #: The addresses that no machine is assigned, and that can move between machines as virtual IPs.
    floating: Sequence[IPv4Address] = ()


class HasKnownNetwork:
    def network(self, config: Any, neighbour: str) -> Network | None:
        """Makes no network call. `neighbour` is the internal address of one of the driver's machines, or empty."""
        raise NotImplementedError


class CredentialDriver:
    """The part of a driver that credentials need. A driver that creates no machines, such as `ssh`, is only this."""

    #: The name that credentials and templates give in `spec.driver`.
    name: str
    #: The settings of a credential, or None if the driver takes none.
    credential_schema: type[Settings] | None = None
    #: Whether only a superuser may use the driver.
    superuser_only = False

    def missing(self) -> str:
        """Says what the console lacks to run the driver and how to install it, or returns "". No network calls."""
        return ""

    async def test(self, account: Account) -> str | None:
        """Tries a credential when it changes, and hourly. Returns a sentence for its Ready condition.

        Raises Failed if the provider rejects it. Returns None if it can only be tested through a template.
        """
        return None


class Driver(CredentialDriver, ABC, Generic[Config]):
    """Creates, powers and removes machines. Reconcilers call one shared instance, for many machines at once.

    - Every method must be safe to run twice, because a worker can die or be cancelled at any point.
    - Keep nothing about a machine on the instance. Use tags at the provider, and `Machine.state`.
    - An async method must not block. A plain method must make no network call.
    - Raise `Retry` for an error that may pass, and `Failed` for one that needs a person. Users see the messages, the
      log and `describe`, so none may contain a secret.
    - Change or remove only what carries this machine's or this cluster's tags, or what `Machine.state` names.
    - Use only the given account: never the console's own environment variables, files or cloud identity.
    """

    #: The settings of a template.
    config_schema: type[Config]
    #: Whether a template must name a credential.
    needs_credential = False
    #: False if a cluster's components cannot use the public address, as behind NAT.
    can_use_public_address = True
    #: How long a machine may take to answer SSH after `create` has returned.
    boot_seconds: float = 300
    #: The keys of `Machine.state` that a new machine copies from another of this driver's in the same cluster.
    shared_state: tuple[str, ...] = ()
    #: True if the driver lends existing hosts, which outlive their nodes and have no power switch. See `reserve`.
    lends = False
    #: True if `remove` may leave the machine running. Moorage then marks it at setup, and wipes it before removal.
    may_leave_machine = False
    #: True if a machine that is told to reboot only shuts down. Moorage then powers it on.
    stops_on_reboot = False

    def unavailable(self, config: Config) -> str:
        """Says why the console cannot create a machine with these settings, with the remedy, or returns ""."""
        return self.missing()

    def conflict(self, config: Config, addressing: Addressing) -> str:
        """Says how the machines' network overlaps the cluster's address ranges, which refuses the write, or ""."""
        return ""

    def reserve(self, placement: Placement, config: Config, account: Account) -> None:
        """Only if `lends` is set: claims a host for the node before `create`, or raises Wait with TOO_FEW_HOSTS."""

    def initial_state(self) -> dict[str, Any]:
        """Returns a new machine's state. Generate here what must be the same on every attempt, such as a host key."""
        return {}

    def state_for_transfer(self, state: dict[str, Any]) -> dict[str, Any]:
        """Returns a machine's state as another console needs it, when the cluster is transferred."""
        return state

    async def check(self, config: Config, account: Account) -> None:
        """Raises Failed if the provider would reject a template. Runs after edits and hourly, and creates nothing."""

    async def choices(self, setting: str, chosen: Mapping[str, str], account: Account) -> list[Choice]:
        """Lists the values of a PICKED setting, given those chosen so far, or [] for any other. Keys are camelCase."""
        return []

    async def tagged(self, config: Config, account: Account) -> list[Tagged] | None:
        """Lists the tenant's machines where this template would create one, so that orphans can be reported.

        Returns None if the provider cannot list them.
        """
        return None

    async def address(self, machine: Machine[Config]) -> str | None:
        """Returns the current SSH address if a restart can change it. None keeps the stored address."""
        return None

    @abstractmethod
    def describe(self, machine: Machine[Config]) -> str:
        """Says how to find the machine at the provider, with its host name. A forced deletion lists this."""

    @abstractmethod
    async def create(self, machine: Machine[Config], progress: Progress) -> Login:
        """Creates the machine, and returns once it runs and has its addresses. Moorage then waits for SSH.

        It must never leave two machines. So first look for one from an earlier attempt, preferably by its tags, since
        that attempt may have died before it saved anything. Save the provider's ID as soon as it is known.
        """

    @abstractmethod
    async def remove(self, machine: Machine[Config]) -> None:
        """Removes the machine, and returns once it is gone. A machine that is gone or never existed is no error.

        Also removes what was created only for it and, with a cluster's last machine, what the cluster's machines share.
        """

    @abstractmethod
    async def power(self, machine: Machine[Config]) -> Power:
        """Returns the power state. "missing" means that the machine surely does not exist; if in doubt, raise."""

    @abstractmethod
    async def set_power(self, machine: Machine[Config], on: bool) -> None:
        """Starts or stops the machine, and returns once it is in that state. Raises Failed if it is missing."""
