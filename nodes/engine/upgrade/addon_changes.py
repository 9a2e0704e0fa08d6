"""Describes what the last step of a plan does to DNS, the policy controller and the default add-ons."""

from collections.abc import Iterator

from nodes.engine.components import policy
from nodes.engine.topology.layout import Layout
from nodes.values.addons.defaults import DEFAULTS, INGRESS, STORAGE

ON_INSTALL = {INGRESS: ", on ports 80 and 443 of every worker", STORAGE: ", as the default storage class"}
ON_REMOVAL = {INGRESS: ", after which no Ingress is served", STORAGE: ", whose volumes and their data stay"}


def between(before: Layout, after: Layout) -> list[str]:
    return [*_dns(before, after), *_policy_controller(before, after), *_defaults(before, after)]


def _dns(before: Layout, after: Layout) -> Iterator[str]:
    if after.inherited.keeps_dns:
        return
    if before.release.origin.coredns != after.release.origin.coredns:
        yield f"Update CoreDNS to {after.release.origin.coredns}"
    if before.is_hardened != after.is_hardened:
        yield "Move cluster DNS to port 53, with the zones that you added"
    if before.config.dns != after.config.dns:
        yield "Give cluster DNS its new settings"


def _policy_controller(before: Layout, after: Layout) -> Iterator[str]:
    def settings(layout: Layout) -> tuple[str, str]:
        return layout.release.origin.kube_router, policy.node_ports(layout)

    if before.enforces_policies != after.enforces_policies:
        yield f"{'Start' if after.enforces_policies else 'Stop'} enforcing NetworkPolicies"
    elif after.enforces_policies and settings(before) != settings(after):
        yield "Restart the policy controller"


def _defaults(before: Layout, after: Layout) -> Iterator[str]:
    old, new = before.release.origin, after.release.origin
    for default in DEFAULTS:
        was_on, is_on = default.is_on(old, before.config), default.is_on(new, after.config)
        if is_on and not was_on:
            yield f"Install {default.program(new)}{ON_INSTALL.get(default, '')}, unless the cluster has its own"
        elif was_on and not is_on:
            yield f"Remove {default.program(old)}{ON_REMOVAL.get(default, '')}"
        elif is_on and any(getattr(old, name) != getattr(new, name) for name in default.components):
            yield f"Update to {default.program(new)}"
