"""The host that a member dials says which tenant's mesh it wants.

A member asks for the authority before it has shown any credential, so only the name in its TLS greeting can tell.
"""

from django.conf import settings

from clusters.edge.values import as_network
from clusters.kube.connection import in_url
from console.core.models import DEFAULT_TENANT

#: Serves where the console has only an address, to which the member's own DNS then points it.
PRIVATE_DOMAIN = "moorage.internal"


def hosts_of(tenant_name: str) -> list[str]:
    """The names in a tenant's server certificate. The first is the one to show."""
    own = settings.MOORAGE.edge.names
    below = [f"{tenant_name}.{domain}" for domain in _domains()]
    return [*own, *below] if tenant_name == DEFAULT_TENANT else [each for each in below if each not in own]


def tenant_at(host: str | None) -> str:
    """A client that dials an address names no host."""
    label, _, domain = (name := (host or "").lower().removesuffix(".")).partition(".")
    return label if domain in _domains() and name not in settings.MOORAGE.edge.names else DEFAULT_TENANT


def url_for(tenant_name: str) -> str:
    """Empty if the listener is turned off."""
    port = settings.MOORAGE.edge.port
    return f"https://{in_url(hosts_of(tenant_name)[0])}:{port}" if port else ""


def _domains() -> list[str]:
    return [*(name for name in settings.MOORAGE.edge.names if not as_network(name)), PRIVATE_DOMAIN]
