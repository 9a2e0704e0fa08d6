"""Maps tenants to the host names of the host API, and back.

A member fetches the certificate authority before it presents any credential, so only the host name in its TLS handshake
(SNI) can identify the tenant.
"""

from django.conf import settings

from clusters.edge.values.addresses import as_network
from clusters.kube.connection import url_host
from console.core.models import DEFAULT_TENANT

#: Used where the console has only an IP address. The member's own DNS must then point the name at that address.
PRIVATE_DOMAIN = "moorage.internal"


def hosts_of(tenant_name: str) -> list[str]:
    """Return the names in a tenant's server certificate. The first is the one to show to users."""
    own = settings.MOORAGE.edge.names
    subdomains = [f"{tenant_name}.{domain}" for domain in _domains()]
    return [*own, *subdomains] if tenant_name == DEFAULT_TENANT else [name for name in subdomains if name not in own]


def tenant_at(host: str | None) -> str:
    """Return the tenant for an SNI host name. A client that connects to an IP address sends none."""
    name = (host or "").lower().removesuffix(".")
    label, _, domain = name.partition(".")
    return label if domain in _domains() and name not in settings.MOORAGE.edge.names else DEFAULT_TENANT


def url_for(tenant_name: str) -> str:
    """Return the tenant's host API URL, or "" if the listener is turned off."""
    port = settings.MOORAGE.edge.port
    return f"https://{url_host(hosts_of(tenant_name)[0])}:{port}" if port else ""


def _domains() -> list[str]:
    return [*(name for name in settings.MOORAGE.edge.names if not as_network(name)), PRIVATE_DOMAIN]
