"""What a cluster's reconciler keeps between runs, in `hosted_state`. Never a secret."""

from typing import Self

from pydantic import BaseModel

from clusters.models import Cluster

from .objects import Ref


class Machines(BaseModel, frozen=True):
    """A pool or the control plane, as last seen."""

    name: str
    kind: str
    version: str = ""
    wanted: int = 0
    present: int = 0
    ready: int = 0
    up_to_date: int = 0
    #: Whether its controller has acted on its latest spec.
    is_observed: bool = True

    @property
    def is_settled(self) -> bool:
        return self.is_observed and self.wanted == self.present == self.ready == self.up_to_date

    @property
    def progress(self) -> str:
        outdated = f", {self.present - self.up_to_date} to replace" if self.present > self.up_to_date else ""
        return f"{self.ready} of {self.wanted} ready{outdated}"


class Notes(BaseModel, frozen=True):
    #: These are written before anything is made, and fix the cluster's place.
    identity: str = ""
    namespace: str = ""
    name: str = ""
    made: list[Ref] = []
    #: The digest that each machine template first had. With another, it gets another name.
    first_digests: dict[str, str] = {}

    has_existed: bool = False
    #: The lowest that a machine of the control plane runs.
    version: str = ""
    control_plane: Machines | None = None
    pools: list[Machines] = []
    #: Those of the pools that the manifest declares, and that Moorage can therefore scale.
    declared: list[str] = []
    providers: list[str] = []
    #: What the cluster is waiting for, and since when.
    awaited: str = ""
    since: float = 0

    @classmethod
    def of(cls, cluster: Cluster) -> Self:
        """Empty for a cluster of another provider."""
        return cls.model_validate(cluster.hosted_state if cluster.provider_name == Cluster.CLUSTER_API else {})
