"""The options of a drain. An object stores only those that it sets, so that a node can override its pool's."""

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


#: kubectl's defaults, except that DaemonSet pods are skipped, since nearly every cluster has some.
MANUAL_DEFAULTS = DrainInput.restore({})
#: Deleting a node gives up the pods and data that exist only on it.
DELETION_DEFAULTS = MANUAL_DEFAULTS.with_overrides({"force": True, "deleteLocalData": True})


def parse_overrides(data: object, field: str) -> dict[str, Any] | None:
    """Validate `data`, and return only the options that it sets, in their canonical spelling. Raise Invalid."""
    options = nested.parse(DrainInput, {} if data is None else data, field)
    return options.model_dump(by_alias=True, exclude_unset=True) or None
