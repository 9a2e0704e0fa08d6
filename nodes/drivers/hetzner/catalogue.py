"""Looks up what Hetzner offers, to fill the pickers and to validate a template."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from console.core.outcomes import Failed
from nodes.drivers.base import Choice
from nodes.drivers.cloud.api import INVALID

from .api import NOT_FOUND, Hetzner
from .settings import HetznerConfig


@dataclass(frozen=True)
class Resolved:
    location: Any
    server_type: Any
    image: Any


async def resolve(api: Hetzner, config: HetznerConfig) -> Resolved:
    """Looks up the location, server type and image. Raises Failed, naming the setting that Hetzner would reject."""
    locations = await api.call(api.client.locations.get_all)
    location = _by_name_or_id(locations, config.server_location)
    if not location:
        raise Failed(INVALID, f"Hetzner has no location '{config.server_location}'. {_choose(locations)}")
    types = await api.call(api.client.server_types.get_all)
    current = [item for item in types if (offer := _offer(item, location.name)) and not offer.deprecation]
    server_type = _by_name_or_id(types, config.server_type)
    if not (server_type and (offer := _offer(server_type, location.name))):
        problem = f"Hetzner has no server type '{config.server_type}' in {location.name}."
        raise Failed(INVALID, f"{problem} {_choose(current)}")
    if day := _withdrawal_date(offer):
        problem = f"Hetzner withdrew the server type '{server_type.name}' from {location.name} on {day}."
        raise Failed(INVALID, f"{problem} {_choose(current)}")
    return Resolved(location, server_type, await _image(api, config.image, server_type))


async def choices(api: Hetzner, setting: str, chosen: Mapping[str, str]) -> list[Choice]:
    defaults = HetznerConfig.declared()
    location = str(chosen.get("serverLocation") or defaults["serverLocation"].default).strip().lower()
    type_name = str(chosen.get("serverType") or defaults["serverType"].default).strip().lower()
    if setting == "serverLocation":
        locations = await api.call(api.client.locations.get_all)
        return [Choice(loc.name, f"{loc.name}: {loc.city}, {loc.country} ({loc.network_zone})") for loc in locations]
    types = await api.call(api.client.server_types.get_all)
    if setting == "serverType":
        return [
            Choice(item.name, _type_label(item, offer))
            for item in sorted(types, key=lambda item: (item.cores, item.memory, item.name))
            if (offer := _offer(item, location)) and not offer.deprecation
        ]
    architecture = getattr(_by_name_or_id(types, type_name), "architecture", "x86")
    images = await api.call(api.client.images.get_all, type=["system", "snapshot"], architecture=[architecture])
    return [
        Choice(item.name or str(item.id), item.description if item.name else f"Snapshot: {item.description}")
        for item in sorted(images, key=lambda item: (not item.name, item.description))
        if item.status == "available" and not item.deprecation
    ]


async def _image(api: Hetzner, wanted: str, server_type: Any) -> Any:
    images, architecture = api.client.images, server_type.architecture
    if wanted.isdecimal():
        image = await api.attempt(NOT_FOUND, images.get_by_id, int(wanted))
    else:
        matches = await api.call(images.get_all, name=wanted, architecture=[architecture], include_deprecated=True)
        image = next(iter(matches), None)
    if not image or image.architecture != architecture:
        raise Failed(INVALID, f"Hetzner has no image '{wanted}' for {server_type.name} ({architecture}). Pick another.")
    if day := _withdrawal_date(image):
        raise Failed(INVALID, f"Hetzner withdrew the image '{wanted}' on {day}. Pick another.")
    if image.disk_size > server_type.disk:
        problem = f"needs {image.disk_size:g} GB, and {server_type.name} has {server_type.disk} GB"
        raise Failed(INVALID, f"The image '{wanted}' {problem}. Pick a larger server type.")
    return image


def _by_name_or_id(offered: list[Any], wanted: str) -> Any:
    return next((item for item in offered if wanted in (item.name, str(item.id))), None)


def _offer(server_type: Any, location: str) -> Any:
    """Returns the server type's entry for one location, since types are sold and withdrawn per location."""
    matches = (item for item in server_type.locations if location in (item.location.name, str(item.location.id)))
    return next(matches, None)


def _withdrawal_date(offer: Any) -> str:
    end = offer.deprecation and offer.deprecation.unavailable_after
    return f"{end:%Y-%m-%d}" if end and end < datetime.now(UTC) else ""


def _choose(offered: list[Any]) -> str:
    return f"Choose one of {', '.join(item.name for item in offered)}."


def _type_label(size: Any, offer: Any) -> str:
    parts = f"{size.cores} {size.cpu_type} vCPU ({size.architecture}), {size.memory:g} GB memory, {size.disk} GB disk"
    return f"{size.name}: {parts}, sold out just now" if offer.available is False else f"{size.name}: {parts}"
