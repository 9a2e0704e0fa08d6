"""Checks the providers that clusterctl installed against the versions that a spec asks for."""

import re
from typing import NamedTuple

from .management import Management
from .objects import text
from .settings import ClusterApiConfig


class Installed(NamedTuple):
    type: str
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


async def read(management: Management) -> list[Installed]:
    found = await management.find_all("clusterctl.cluster.x-k8s.io", "Provider", everywhere=True)
    return sorted(Installed(*(text(each, key)[:100] for key in ("type", "providerName", "version"))) for each in found)


def pins(config: ClusterApiConfig) -> dict[tuple[str, str], str]:
    """By the provider's type, as the inventory spells it and in words."""
    every = {
        ("CoreProvider", "core"): config.core_provider_version,
        ("BootstrapProvider", "bootstrap"): config.bootstrap_provider_version,
        ("ControlPlaneProvider", "control-plane"): config.control_plane_provider_version,
        ("InfrastructureProvider", "infrastructure"): config.infrastructure_provider_version,
    }
    return {key: pin for key, pin in every.items() if pin}


def mismatches(config: ClusterApiConfig, installed: list[Installed]) -> list[str]:
    found = []
    for (type, words), pin in pins(config).items():
        name, _, version = pin.rpartition(":")
        of_type = [each for each in installed if each.type == type]
        meant = [each for each in of_type if name in ("", each.name)]
        listed = ", ".join(map(str, of_type)) or "none in clusterctl's inventory"
        if len({each.name for each in meant}) > 1:
            found.append(f"There are several {words} providers: {listed}. Name one, as in {meant[0].name}:{version}.")
        elif not any(re.fullmatch(rf"v?{re.escape(version.lstrip('v'))}(\..*)?", each.version) for each in meant):
            found.append(f"The {words} provider must be {pin}, and the management cluster has {listed}.")
    return found
