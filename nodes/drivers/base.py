"""What a node driver is: something that makes, powers and removes machines that answer SSH."""

import uuid
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, TypeVar

from clusters.addressing import Addressing
from console.core.nested import Settings

Power = Literal["on", "off", "missing"]
Config = TypeVar("Config", bound=Settings)
Log = Callable[[str], Awaitable[None]]


@dataclass(frozen=True)
class Machine(Generic[Config]):
    """All of this is stored before the machine is made, so that a second try finds the first one's work."""

    #: What marks the machine as ours.
    uid: uuid.UUID
    hostname: str
    config: Config
    authorized_key: str
    #: The driver's own notes. Stored encrypted.
    state: dict[str, Any]


@dataclass(frozen=True)
class Login:
    address: str
    internal_address: str
    user: str
    host_key: str
    port: int = 22


class Driver(ABC, Generic[Config]):
    """Each method can run twice, and raises a reconcile outcome when it cannot finish."""

    name: ClassVar[str]
    #: The settings of a template. Its form and its validation follow from this.
    config_schema: type[Config]
    superuser_only: ClassVar[bool] = False

    def unavailable(self, config: Config) -> str:
        """Why no machine can be made just now, with the remedy. Empty if one can."""
        return ""

    def conflict(self, config: Config, addressing: Addressing) -> str:
        """Why such machines cannot join a cluster with these ranges. Empty if they can."""
        return ""

    def initial_state(self) -> dict[str, Any]:
        return {}

    @abstractmethod
    def describe(self, machine: Machine[Config]) -> str:
        """How a person would find the machine without Moorage."""

    @abstractmethod
    async def create(self, machine: Machine[Config], log: Log) -> Login:
        """Returns once the machine answers SSH."""

    @abstractmethod
    async def remove(self, machine: Machine[Config]) -> None: ...

    @abstractmethod
    async def power(self, machine: Machine[Config]) -> Power: ...

    @abstractmethod
    async def set_power(self, machine: Machine[Config], on: bool) -> None: ...
