"""A restore that is under way, as a cluster stores it."""

from typing import Literal, Self

from pydantic import Field

from clusters.models import Cluster
from console.core.values.nested import Settings

RESTORED = "Restored"


class Restore(Settings):
    id: str
    #: The snapshot's uid and its name.
    snapshot: str
    snapshot_name: str
    #: Up to Prepared, no service has been stopped.
    stage: Literal["Asked", "Checked", "Prepared", "Starting"] = "Asked"
    #: The uids of the etcd and control-plane nodes that the user named as lost, and that are deleted.
    lost: list[str] = Field(default_factory=list)
    #: The uid of the node whose etcd starts from the snapshot. The others then join it.
    seed: str = ""
    #: The names of the snapshot's nodes whose machines have gone since.
    strangers: list[str] = Field(default_factory=list)
    #: An earlier restore that had already stopped the cluster. It continues if this one is refused.
    interrupted: "Restore | None" = None

    @classmethod
    def of(cls, cluster: Cluster) -> Self | None:
        return cls.model_validate(cluster.restore) if cluster.restore else None
