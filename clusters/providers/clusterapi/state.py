"""What the reconciler stores between runs, in `hosted_state`. The field names are stored keys."""

from typing import Self

from pydantic import BaseModel

from clusters.models import Cluster

from .objects import Ref


class Machines(BaseModel, frozen=True):
    """The machines of a pool or of the control plane, as last observed."""

    name: str
    kind: str
    version: str = ""
    wanted: int = 0  # spec.replicas
    present: int = 0  # status.replicas
    ready: int = 0
    up_to_date: int = 0
    #: Whether its controller has acted on its latest spec.
    is_observed: bool = True
    is_deleting: bool = False

    @property
    def is_settled(self) -> bool:
        return (
            self.is_observed and not self.is_deleting and self.wanted == self.present == self.ready == self.up_to_date
        )

    @property
    def progress(self) -> str:
        if self.is_deleting:
            return f"{self.present} left to remove"
        outdated = f", {self.present - self.up_to_date} to replace" if self.present > self.up_to_date else ""
        return f"{self.ready} of {self.wanted} ready{outdated}"


class State(BaseModel, frozen=True):
    #: These three are stored before any object is created, and never change.
    identity: str = ""
    namespace: str = ""
    name: str = ""
    #: The objects that Moorage created.
    made: list[Ref] = []
    #: The digest that each machine template first had. A changed template is created under a new name.
    first_digests: dict[str, str] = {}

    has_existed: bool = False
    #: The lowest version among the control plane's machines.
    version: str = ""
    control_plane: Machines | None = None
    pools: list[Machines] = []
    #: The pools that the manifest declares, which are the only ones that Moorage can scale.
    declared: list[str] = []
    providers: list[str] = []
    #: The last progress message, and when it first appeared.
    awaited: str = ""
    since: float = 0

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        """Return the cluster's state, which is empty if another provider builds it."""
        return cls.model_validate(cluster.hosted_state if cluster.provider_name == Cluster.CLUSTER_API else {})
