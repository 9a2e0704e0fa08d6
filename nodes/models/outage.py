"""Works out whether a built cluster's API survives some of its nodes being down."""

from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import Node


def stops_api(down: Collection["Node"], members: Collection["Node"]) -> str:
    """Return why the API is unavailable while these of the `members` are down, or an empty string if it is not."""
    control_planes = [node for node in members if node.control_plane]
    etcd_nodes = [node for node in members if node.etcd]
    if control_planes and all(node in down for node in control_planes):
        return "no other control-plane node is running"
    if etcd_nodes and 2 * sum(node in down for node in etcd_nodes) >= len(etcd_nodes):
        return "etcd has no quorum without it"
    return ""


def power_off_warning(node: "Node") -> str:
    if not node.serves:
        return ""
    members = [other for other in node.cluster.nodes.for_lists().exclude(standing="") if other.serves]
    down = [other for other in members if other == node or not other.kubelet_is_ready or other.power_request == "off"]
    if cause := stops_api(down, members):
        return f"The Kubernetes API of {node.cluster} will be unavailable until it is powered on again: {cause}."
    return ""
