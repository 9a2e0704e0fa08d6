"""Validates registry mirrors and insecure registries, and writes containerd's hosts.toml files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tomli_w

from console.core.values import names

DOCKER_HUB, DOCKER_HUB_URL = "docker.io", "https://registry-1.docker.io"
DOCKER_HUB_NAMES = ("index.docker.io", "registry-1.docker.io")
AUTHORITIES_FILE = "moorage-ca.crt"


@dataclass(frozen=True)
class Route:
    """How one host reaches the registry of the projects' images."""

    #: The registry's name as it appears in image names.
    name: str
    url: str
    #: In PEM. These verify the registry and its token service, in addition to the host's own authorities.
    authorities: str


def registry(text: str) -> str:
    """Return a registry's name as it appears in image names: a host, with an optional port."""
    name = re.sub(r"^https?://", "", text.strip().lower()).rstrip("/")
    if re.fullmatch(r"[0-9a-f.:]+/[0-9]{1,3}", name):
        raise ValueError(f"containerd takes no address range such as {name}. List each registry.")
    if "@" in name:
        raise ValueError("This is shown to others, so it cannot hold a user name or a password.")
    match = re.fullmatch(r"(?:\[[0-9a-f:]+\]|([^:]+))(?::([1-9][0-9]{0,4}))?", name)
    if not match or (match[1] and not names.is_dns_name(match[1])) or int(match[2] or 0) > 65535:
        raise ValueError(f"'{text[:80]}' is not a registry. Enter a host and perhaps a port: example.org:5000.")
    return DOCKER_HUB if name in DOCKER_HUB_NAMES else name


def mirror(text: str) -> str:
    """A URL mirrors Docker Hub, as it did for Docker. `REGISTRY=URL` mirrors another."""
    match = re.fullmatch(r"(?:([^=/]+)=\s*)?(?:(https?)://)?([^/]+)((?:/[-\w.~]+)*)/*", text.strip(), re.A | re.I)
    if not match:
        raise ValueError("Enter a mirror as a URL with no query, such as https://mirror.example.org.")
    mirrored = registry(match[1] or DOCKER_HUB)
    url = f"{(match[2] or 'https').lower()}://{registry(match[3])}{match[4]}"
    return url if mirrored == DOCKER_HUB else f"{mirrored}={url}"


def hosts_files(mirrors: Sequence[str], insecure: Sequence[str], route: Route | None = None) -> dict[str, str]:
    """Return each registry's hosts.toml. containerd tries each `host` in turn, and then the registry itself."""
    documents: dict[str, dict[str, Any]] = {}

    def add(name: str, url: str) -> None:
        authority, _, path = url.partition("://")[2].partition("/")
        host: dict[str, Any] = {"capabilities": ["pull", "resolve"]}
        if authority in insecure and url.startswith("https:"):
            host["skip_verify"] = True
        if "v2" in path.split("/"):  # otherwise containerd would append another /v2
            host["override_path"] = True
        documents.setdefault(name, {}).setdefault("host", {})[url] = host

    for entry in mirrors:
        name, _, url = entry.rpartition("=")
        add(name or DOCKER_HUB, url)
    for name in insecure:
        add(name, f"https://{name}")
        documents[name]["server"] = f"http://{name}"
    if route:
        document = documents.setdefault(route.name, {"host": {}})  # containerd 1 refuses a file without that table
        if route.name not in insecure or not route.url.endswith(f"//{route.name}"):
            document.update(server=route.url, ca=AUTHORITIES_FILE)
    return {name: tomli_w.dumps(document) for name, document in documents.items()}


def first_for_docker_hub(mirrors: Sequence[str]) -> str:
    return next((entry for entry in mirrors if "=" not in entry), DOCKER_HUB_URL)


def insecure_registry(text: str) -> str:
    name = registry(text)
    if name == DOCKER_HUB:
        raise ValueError("Docker Hub is always reached over verified HTTPS. List its mirror instead.")
    return name
