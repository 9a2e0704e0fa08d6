"""What passes between a cloud's own code and the shared life cycle."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel

from .settings import HostedConfig

Config = TypeVar("Config", bound=HostedConfig)

#: Holds the uid of the record that made a cluster. Neither cloud takes a slash in a key.
OWNER_TAG = "moorage-cluster"


@dataclass(frozen=True)
class Wanted(Generic[Config]):
    config: Config
    #: In the cloud.
    name: str
    #: The spec's kubernetesVersion.
    version: str
    owner: str


@dataclass(frozen=True)
class Seen:
    """A cluster as its cloud reports it."""

    owner: str
    version: str
    #: The SDK's own objects, by name.
    pools: dict[str, Any]
    pool_versions: dict[str, str]
    cluster: Any = field(repr=False)
    is_new: bool = False
    is_busy: bool = False
    is_broken: bool = False
    #: What the cloud says is wrong.
    trouble: str = ""


@dataclass(frozen=True)
class Step:
    #: To follow "is", as in "creating the cluster".
    doing: str
    #: Given the cloud's API, starts an operation and returns what it is polled by.
    send: Callable[[Any], Awaitable[str]]
    kind: Literal["create", "change", "delete"] = "change"
    #: The sizes that it gives to pools, for a cloud that does not report them.
    sizes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Progress:
    state: Literal["running", "done", "failed", "forgotten"]
    error: str = ""


class Operation(BaseModel):
    handle: str
    doing: str
    kind: str
    sizes: dict[str, int]
    since: float


class Notes(BaseModel):
    """A cluster's `hosted_state`: all that a worker needs to carry on from another."""

    #: Whether the cloud may have a cluster that belongs to this record.
    started: bool = False
    creation_failed: bool = False
    #: Whether a change was sent, and the cluster has not been seen sound since.
    unsettled: bool = False
    operation: Operation | None = None
    #: The last step, until the cluster is seen to need it no more.
    finished: str = ""
    sizes: dict[str, int] = {}
    version: str = ""
    #: In the cloud's order, which the keys of a JSON column would not keep.
    pools: list[str] = []
    pool_versions: dict[str, str] = {}
