"""The options of a drain, which a cluster, a pool and a node can each set."""

from typing import Any

from pydantic import Field

from console.core.values import nested

MAX_SECONDS = 10800


class DrainInput(nested.Settings):
    force: bool = Field(
        False,
        title="Evict pods that have no controller (force)",
        description="Nothing starts such a pod again elsewhere.",
    )
    ignore_daemon_sets: bool = Field(
        True,
        title="Skip DaemonSet pods (ignoreDaemonSets)",
        description="They are never evicted. Without this, one of them stops the drain before it starts.",
    )
    delete_local_data: bool = Field(
        False,
        title="Evict pods that use emptyDir (deleteLocalData)",
        description="The data in those volumes is lost.",
    )
    grace_period: int = Field(
        -1,
        ge=-(2**31),
        lt=2**31,
        title="Grace period",
        description="Seconds for a pod to stop. -1 uses the pod's own.",
    )
    timeout: int = Field(
        60, ge=1, le=MAX_SECONDS, title="Timeout", description="Seconds after which the drain gives up."
    )

    def with_overrides(self, *layers: dict[str, Any] | None) -> "DrainInput":
        return self.restore(self.stored(), *(layer or {} for layer in layers))
