"""Where each host finds the registry of the projects' images, and whom it trusts there."""

from dataclasses import replace

from django.conf import settings

from clusters import registry, trust
from console.core.reconcile.outcomes import Retry
from console.environment import StartupError

from ..drivers.local import bridge
from ..drivers.local.driver import LocalDriver
from ..models import Node
from .runtime.registries import Route


def usual() -> Route | None:
    if not (found := registry.current()):
        return None
    try:
        authorities = dict.fromkeys([trust.anchor(), *trust.registry_anchors()])
    except StartupError as error:  # the file was there when the console started
        raise Retry("CertificateUnreadable", str(error)) from None
    return Route(found.name, found.url, "".join(authorities))


def for_node(route: Route | None, node: Node) -> Route | None:
    """A local host has no way to the console but its bridge, where the console's own authority always signs."""
    found, port = registry.current(), settings.MOORAGE.tls.port
    is_local = (node.template_snapshot or {}).get("driver") == LocalDriver.name
    if not (route and found and found.is_private and port and is_local):
        return route
    url = f"https://{bridge.address_for(node.internal_address)}:{port}"
    return replace(route, url=url, authorities=trust.authority().certificate)
