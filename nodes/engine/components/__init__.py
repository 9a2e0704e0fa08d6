"""What each host should run, as values. Comparing their digests with the last ones applied gives the plan."""

from nodes.engine.topology.layout import Host, Layout
from nodes.values.configurations import PARTS, Part

from . import balancer, control_plane, etcd, network, node, runtime
from .base import Component


def for_host(layout: Layout, host: Host) -> dict[str, Component]:
    parts = (of_part(layout.under(host.setups.get(part)), host, part) for part in PARTS)
    return {unit: component for part in parts for unit, component in part.items()} | balancer.of_host(layout, host)


def of_part(layout: Layout, host: Host, part: Part) -> dict[str, Component]:
    controls = [control_plane.api_server, control_plane.controller_manager, control_plane.scheduler]
    makers = {
        "etcd": [etcd.etcd],
        "control": controls,
        "node": [runtime.containerd, network.network, node.kubelet, node.kube_proxy],
    }
    components = [make(layout, host) for make in makers[part] if host.runs(part)]
    return {component.unit: component for component in components}
