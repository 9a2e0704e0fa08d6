"""Describes what each host should run, as plain values. Any change to a component's text restarts its unit."""

from nodes.engine.topology.layout import Host, Layout
from nodes.values.configurations import HOST_PARTS, Part

from . import balancer, control_plane, etcd, network, node, policy, resolvers, runtime, watchdog
from .base import Component


def for_host(layout: Layout, host: Host) -> dict[str, Component]:
    components: dict[str, Component] = {}
    for part in HOST_PARTS:
        components |= of_part(layout.with_config(host.configs.get(part)), host, part)
    components |= balancer.of_host(layout, host) | of_addons(layout.addons, host)
    return components | {watchdog.UNIT: watchdog.COMPONENT}


def of_addons(layout: Layout, host: Host) -> dict[str, Component]:
    """Return the units that every host runs for the part "addons"."""
    components = [resolvers.resolvers()] if layout.is_hardened and not layout.inherited.keeps_dns else []
    if layout.enforces_policies:
        components.append(policy.controller(layout, host))
    return {component.unit: component for component in components}


def of_part(layout: Layout, host: Host, part: Part) -> dict[str, Component]:
    factories = {
        "etcd": [etcd.etcd],
        "control": [control_plane.api_server, control_plane.controller_manager, control_plane.scheduler],
        "node": [runtime.containerd, network.network, node.kubelet, node.kube_proxy],
    }
    if layout.inherited.lacks_kube_proxy:
        factories["node"].remove(node.kube_proxy)
    components = [make(layout, host) for make in factories[part] if host.runs(part)]
    return {component.unit: component for component in components}
