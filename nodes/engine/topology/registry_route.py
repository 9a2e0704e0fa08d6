"""The URL at which each host reaches Moorage's image registry, and the authorities that it trusts there."""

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
    """Reads the database once, when it is created, so that planning makes no queries."""

    def __init__(self) -> None:
        self.registry = registry.current()
        try:
            self.authorities = console_keys.for_registries()
        except StartupError as error:  # the file was there when the console started
            raise Retry("CertificateUnreadable", str(error)) from None
        self.own_authority = console_keys.authority().certificate

    def of(self, node: Node) -> Route | None:
        """A local host reaches the console only over its bridge, where the console's own authority always signs."""
        if self.registry is None:
            return None
        if self.registry.is_private and (node.template_snapshot or {}).get("driver") == LocalDriver.name:
            url = f"https://{bridge.address_for(node.internal_address)}:{settings.MOORAGE.tls.port}"
            return Route(self.registry.name, url, self.own_authority)
        return Route(self.registry.name, self.registry.url, self.authorities)
