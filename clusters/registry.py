"""Which OCI registry holds the projects' images and charts, by the settings alone."""

from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from console.environment import NO_REGISTRY, Environment, command_name

#: Distribution's `autoredirect` knows only this path.
TOKEN_PATH = "/auth/token"
ISSUER = "moorage"
# Two audiences, so that the private registry's longer-lived tokens open no other.
PRIVATE_SERVICE, EXTERNAL_SERVICE = "moorage-private-registry", "moorage-registry"


@dataclass(frozen=True)
class Registry:
    url: str
    #: Started by `up`, and reached through the console's TLS address.
    is_private: bool

    @property
    def name(self) -> str:
        """What the name of each of its images begins with."""
        name = urlsplit(self.url).netloc
        usual_port = ":443" if self.url.startswith("https:") else ""
        # With neither a dot nor a port, clients would take it for a user on Docker Hub.
        return name.removesuffix(usual_port) if "." in name else name if ":" in name else name + (usual_port or ":80")

    @property
    def service(self) -> str:
        return PRIVATE_SERVICE if self.is_private else EXTERNAL_SERVICE

    @property
    def is_on_loopback(self) -> bool:
        """Whether it, or its token service, is out of the reach of other machines."""
        environment = settings.MOORAGE
        hosts = [urlsplit(url).hostname for url in (self.url, environment.tls.url)]
        # A given address may be a proxy's, in front of a console that listens on loopback.
        return any(map(_is_loopback, [*hosts, *[environment.bind] * (not environment.tls.url_is_given)]))


def current() -> Registry | None:
    environment = settings.MOORAGE
    if absence():
        return None
    return Registry(environment.registry_url or environment.tls.url, is_private=not environment.registry_url)


def absence() -> str:
    """Why there is no registry, and what to do. Empty if there is one."""
    environment, restart = settings.MOORAGE, f"start Moorage again with `{command_name()} up`"
    if environment.registry_url == NO_REGISTRY:
        return (
            f"The registry is turned off. An operator can unset MOORAGE_REGISTRY_URL or name one there, and {restart}."
        )
    if not (environment.registry_url or environment.registry_program):
        return (
            "Moorage has no registry. An operator can install one with `sudo apt-get install docker-registry`, "
            f"or name one in MOORAGE_REGISTRY_URL, and {restart}."
        )
    if not environment.tls.url:
        return f"The registry needs TLS, which has no port. An operator can set MOORAGE_TLS_PORT, and {restart}."
    return ""


def data_folder(environment: Environment) -> Path:
    return environment.home / "registry"


def socket_path(environment: Environment) -> Path:
    return environment.run_folder / "registry.sock"


def token_settings(environment: Environment, service: str, bundle: Path) -> dict[str, Any]:
    """Distribution's `auth.token`."""
    realm = environment.tls.url + TOKEN_PATH
    return {"realm": realm, "service": service, "issuer": ISSUER, "rootcertbundle": str(bundle)}


def _is_loopback(host: str | None) -> bool:
    try:
        return ip_address(host or "").is_loopback
    except ValueError:
        return f".{host}".endswith(".localhost")
