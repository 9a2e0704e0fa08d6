"""What a ConfigMap or a Secret holds."""

import base64

from console.site.browser.client import Client
from console.site.workloads.objects import Object

from .base import Insight


def of_config_map(client: Client, obj: Object, events: list[Object]) -> Insight:
    return Insight("config_map", {"texts": sorted((obj.get("data") or {}).items()), "sizes": _sizes(obj, "binaryData")})


def of_secret(client: Client, obj: Object, events: list[Object]) -> Insight:
    return Insight("secret", {"type": obj.get("type"), "sizes": _sizes(obj, "data")})


def _sizes(obj: Object, field: str) -> list[tuple[str, int]]:
    return sorted((key, len(base64.b64decode(value or ""))) for key, value in (obj.get(field) or {}).items())
