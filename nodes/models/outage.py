"""Which nodes a built cluster's API cannot do without."""

from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import Node


def stops_api(down: Collection["Node"], members: Collection["Node"]) -> str:
    """Why the API is unavailable with these down, out of the nodes that hold its roles. Empty if it is not."""
    planes, stores = ([node for node in members if getattr(node, role)] for role in ("control_plane", "etcd"))
    if planes and all(node in down for node in planes):
        return "no other control-plane node is running"
    if stores and 2 * sum(node in down for node in stores) >= len(stores):
        return "etcd has no quorum without it"
    return ""


def power_off_warning(node: "Node") -> str:
    if not node.serves:
        return ""
    members = [each for each in node.cluster.nodes.for_lists().exclude(standing="") if each.serves]
    down = [each for each in members if each == node or not each.kubelet_is_ready or each.power_request == "off"]
    if cause := stops_api(down, members):
        return f"The Kubernetes API of {node.cluster} will be unavailable until it is powered on again: {cause}."
    return ""
