"""Where each host finds the registry of the projects' images, and whom it trusts there."""

from django.conf import settings

from clusters import registry
from clusters.pki import console_keys
from console.core.outcomes import Retry
from console.environment import StartupError
from nodes.drivers.local import bridge
from nodes.drivers.local.driver import LocalDriver
from nodes.models import Node
from nodes.values.runtime.registries import Route


class Routes:
    """Reads the database when it is made, so that planning needs none."""

    def __init__(self) -> None:
        self.registry = registry.current()
        try:
            self.authorities = console_keys.for_registries()
        except StartupError as error:  # the file was there when the console started
            raise Retry("CertificateUnreadable", str(error)) from None
        self.own_authority = console_keys.authority().certificate

    def of(self, node: Node) -> Route | None:
        """A local host has no way to the console but its bridge, where the console's own authority always signs."""
        found, port = self.registry, settings.MOORAGE.tls.port
        if found is None:
            return None
        if found.is_private and (node.template_snapshot or {}).get("driver") == LocalDriver.name:
            return Route(found.name, f"https://{bridge.address_for(node.internal_address)}:{port}", self.own_authority)
        return Route(found.name, found.url, self.authorities)
