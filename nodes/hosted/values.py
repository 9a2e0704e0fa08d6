"""The values that pass between a cloud's own code and the shared life cycle."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel

from clusters.models import Cluster

from .settings import HostedConfig

Config = TypeVar("Config", bound=HostedConfig)

#: The label or tag with the uid of the record that created a cluster. Neither cloud allows a slash in its key.
OWNER_TAG = "moorage-cluster"


@dataclass(frozen=True)
class DesiredCluster(Generic[Config]):
    """A cluster as its spec describes it."""

    config: Config
    #: The cluster's name in the cloud.
    name: str
    #: The spec's kubernetesVersion.
    version: str
    #: The value of OWNER_TAG.
    owner: str


@dataclass(frozen=True)
class ObservedCluster:
    """A cluster as its cloud reports it."""

    owner: str
    version: str
    #: The SDK's own objects, by name.
    pools: dict[str, Any]
    pool_versions: dict[str, str]
    cluster: Any = field(repr=False)
    is_creating: bool = False
    is_busy: bool = False
    is_broken: bool = False
    #: What the cloud says is wrong.
    error: str = ""


@dataclass(frozen=True)
class Step:
    """One request of a plan."""

    #: Completes "GKE is …", as in "creating the cluster".
    doing: str
    #: Takes the cloud's API, starts the operation, and returns the handle with which to poll it.
    send: Callable[[Any], Awaitable[str]]
    kind: Literal["create", "change", "delete"] = "change"
    #: The pool sizes that the step sets, for a cloud that does not report them.
    sizes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Progress:
    #: "expired" means that the cloud no longer has a record of the operation.
    state: Literal["running", "done", "failed", "expired"]
    error: str = ""


class Operation(BaseModel):
    """A step that the cloud has accepted."""

    handle: str
    doing: str
    kind: str
    sizes: dict[str, int]
    since: float


class State(BaseModel):
    """What the reconciler stores between runs, in `hosted_state`. The field names are stored keys."""

    #: Whether the cloud may have a cluster that belongs to this record.
    started: bool = False
    creation_failed: bool = False
    #: Whether a change was sent, and the cluster has not been healthy since.
    unsettled: bool = False
    operation: Operation | None = None
    #: The `doing` of the last finished step. If the plan asks for it again, it had no effect.
    finished: str = ""
    #: The pool sizes that were last set, for a cloud that does not report them.
    sizes: dict[str, int] = {}
    version: str = ""
    #: In the cloud's order, which the keys of a JSON column would not keep.
    pools: list[str] = []
    pool_versions: dict[str, str] = {}

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        return cls.model_validate(cluster.hosted_state)
