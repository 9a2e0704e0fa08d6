"""What Hetzner offers: for the pickers, and to check a template against."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from console.core.outcomes import Failed
from nodes.drivers.base import Choice
from nodes.drivers.cloud.api import INVALID

from .api import GONE, Hetzner
from .settings import HetznerConfig


@dataclass(frozen=True)
class Order:
    location: Any
    server_type: Any
    image: Any


async def order(api: Hetzner, config: HetznerConfig) -> Order:
    """Raises Failed, naming the setting that Hetzner would refuse."""
    locations = await api.call(api.client.locations.get_all)
    if not (location := _named(locations, config.server_location)):
        raise Failed(INVALID, f"Hetzner has no location '{config.server_location}'. {_choose(locations)}")
    types = await api.call(api.client.server_types.get_all)
    current = [each for each in types if (offer := _offer(each, location.name)) and not offer.deprecation]
    server_type = _named(types, config.server_type)
    if not (server_type and (offer := _offer(server_type, location.name))):
        raise Failed(
            INVALID, f"Hetzner has no server type '{config.server_type}' in {location.name}. {_choose(current)}"
        )
    if day := _withdrawn(offer):
        problem = f"Hetzner withdrew the server type '{server_type.name}' from {location.name} on {day}."
        raise Failed(INVALID, f"{problem} {_choose(current)}")
    return Order(location, server_type, await _image(api, config.image, server_type))


async def choices(api: Hetzner, setting: str, chosen: Mapping[str, str]) -> list[Choice]:
    defaults = HetznerConfig.declared()
    place, size = (
        str(chosen.get(key) or defaults[key].default).strip().lower() for key in ("serverLocation", "serverType")
    )
    if setting == "serverLocation":
        locations = await api.call(api.client.locations.get_all)
        return [
            Choice(each.name, f"{each.name}: {each.city}, {each.country} ({each.network_zone})") for each in locations
        ]
    types = await api.call(api.client.server_types.get_all)
    if setting == "serverType":
        return [
            Choice(each.name, _size_in_words(each, offer))
            for each in sorted(types, key=lambda each: (each.cores, each.memory, each.name))
            if (offer := _offer(each, place)) and not offer.deprecation
        ]
    architecture = getattr(_named(types, size), "architecture", "x86")
    images = await api.call(api.client.images.get_all, type=["system", "snapshot"], architecture=[architecture])
    return [
        Choice(each.name or str(each.id), each.description if each.name else f"Snapshot: {each.description}")
        for each in sorted(images, key=lambda each: (not each.name, each.description))
        if each.status == "available" and not each.deprecation
    ]


async def _image(api: Hetzner, wanted: str, server_type: Any) -> Any:
    images, architecture = api.client.images, server_type.architecture
    if wanted.isdecimal():
        image = await api.attempt(GONE, images.get_by_id, int(wanted))
    else:
        found = await api.call(images.get_all, name=wanted, architecture=[architecture], include_deprecated=True)
        image = next(iter(found), None)
    if not image or image.architecture != architecture:
        raise Failed(INVALID, f"Hetzner has no image '{wanted}' for {server_type.name} ({architecture}). Pick another.")
    if day := _withdrawn(image):
        raise Failed(INVALID, f"Hetzner withdrew the image '{wanted}' on {day}. Pick another.")
    if image.disk_size > server_type.disk:
        problem = (
            f"The image '{wanted}' needs {image.disk_size:g} GB, and {server_type.name} has {server_type.disk} GB."
        )
        raise Failed(INVALID, f"{problem} Pick a larger server type.")
    return image


def _named(offered: list[Any], wanted: str) -> Any:
    return next((each for each in offered if wanted in (each.name, str(each.id))), None)


def _offer(server_type: Any, location: str) -> Any:
    """A type is sold, and withdrawn, location by location."""
    return next(
        (each for each in server_type.locations if location in (each.location.name, str(each.location.id))), None
    )


def _withdrawn(offer: Any) -> str:
    end = offer.deprecation and offer.deprecation.unavailable_after
    return f"{end:%Y-%m-%d}" if end and end < datetime.now(UTC) else ""


def _choose(offered: list[Any]) -> str:
    return f"Choose one of {', '.join(each.name for each in offered)}."


def _size_in_words(size: Any, offer: Any) -> str:
    parts = f"{size.cores} {size.cpu_type} vCPU ({size.architecture}), {size.memory:g} GB memory, {size.disk} GB disk"
    return f"{size.name}: {parts}{', sold out just now' * (offer.available is False)}"
