"""Layers the options of a drain. An object stores only those that it sets, so a node can override its pool's."""

from typing import Any

from clusters.values.drain import DrainInput
from console.core.values import nested

#: kubectl's defaults, except that DaemonSet pods are skipped, since nearly every cluster has some.
MANUAL_DEFAULTS = DrainInput.restore({})
#: Deleting a node gives up the pods and data that exist only on it.
DELETION_DEFAULTS = MANUAL_DEFAULTS.with_overrides({"force": True, "deleteLocalData": True})


def parse_overrides(data: object, field: str) -> dict[str, Any] | None:
    """Validate `data`, and return only the options that it sets, in their canonical spelling. Raise Invalid."""
    options = nested.parse(DrainInput, {} if data is None else data, field)
    return options.model_dump(by_alias=True, exclude_unset=True) or None
