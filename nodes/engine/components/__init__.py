"""What each host should run, as values. Comparing their digests with the last ones applied gives the plan."""

from ..layout import Host, Layout
from . import control_plane, etcd, network, node, runtime
from .base import Component


def for_host(layout: Layout, host: Host) -> dict[str, Component]:
    controls = [control_plane.api_server, control_plane.controller_manager, control_plane.scheduler]
    makers = [
        *[etcd.etcd] * (host in layout.etcd_members),
        *controls * (host in layout.control_planes),
        runtime.containerd,
        network.network,
        node.kubelet,
        node.kube_proxy,
    ]
    components = [make(layout, host) for make in makers]
    return {component.unit: component for component in components}
