"""Works out from the settings which OCI registry holds the projects' images and charts."""

from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from console.environment import Environment, command_name
from console.variables import NO_REGISTRY

#: Distribution's `autoredirect` knows only this path.
TOKEN_PATH = "/auth/token"
ISSUER = "moorage"
# Two audiences, so that the private registry's longer-lived tokens are not valid for an external one.
PRIVATE_SERVICE = "moorage-private-registry"
EXTERNAL_SERVICE = "moorage-registry"


@dataclass(frozen=True)
class Registry:
    url: str
    #: Started by `up`, and reached through the console's TLS address.
    is_private: bool

    @property
    def name(self) -> str:
        """The host part of its images' names."""
        name = urlsplit(self.url).netloc
        is_https = self.url.startswith("https:")
        if "." in name:
            return name.removesuffix(":443") if is_https else name
        # With neither a dot nor a port, clients would read it as a user on Docker Hub.
        return name if ":" in name else f"{name}:{443 if is_https else 80}"

    @property
    def service(self) -> str:
        return PRIVATE_SERVICE if self.is_private else EXTERNAL_SERVICE

    @property
    def is_on_loopback(self) -> bool:
        """Whether other machines cannot reach the registry or its token service."""
        environment = settings.MOORAGE
        hosts = [urlsplit(url).hostname for url in (self.url, environment.tls.url)]
        if not environment.tls.url_is_given:  # a configured URL may be a proxy in front of a loopback listener
            hosts.append(environment.bind)
        return any(map(_is_loopback, hosts))


def current() -> Registry | None:
    environment = settings.MOORAGE
    if unavailable_reason():
        return None
    return Registry(environment.registry_url or environment.tls.url, is_private=not environment.registry_url)


def unavailable_reason() -> str:
    """Return why there is no registry and how to get one, or "" if there is one."""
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
    """Return the `auth.token` section of Distribution's configuration."""
    realm = environment.tls.url + TOKEN_PATH
    return {"realm": realm, "service": service, "issuer": ISSUER, "rootcertbundle": str(bundle)}


def _is_loopback(host: str | None) -> bool:
    try:
        return ip_address(host or "").is_loopback
    except ValueError:
        return f".{host}".endswith(".localhost")
