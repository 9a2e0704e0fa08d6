"""Lists the contents of an image namespace or a chart group, live from the registry."""

import re
from dataclasses import dataclass, field

from clusters import registry
from tenancy.models.registry import ChartGroup, RegistrySpace

from .client import Client


@dataclass(frozen=True)
class Repository:
    #: The name below the space's prefix.
    name: str
    #: The full name, with the registry's host.
    path: str
    #: Highest first. For a chart, these are its versions.
    tags: list[str]


@dataclass(frozen=True)
class Contents:
    items: list[Repository] = field(default_factory=list)
    is_truncated: bool = False
    #: Why nothing can be listed.
    message: str = ""


def fetch(space: RegistrySpace, limit: int | None = None) -> Contents:
    """Lists up to `limit` repositories. Raises Retry if the registry has failed since it was last checked."""
    current = registry.current()
    if not current:
        return Contents(message=registry.unavailable_reason())
    ready = space.condition("Ready")
    if not ready.status:
        return Contents(message=ready.message or "The registry has not been checked yet.")
    items: list[Repository] = []
    with Client(current) as client:
        for name in client.repositories(space.prefix):
            if len(items) == limit:
                return Contents(items, is_truncated=True)
            # The catalog keeps a repository whose tags have all been deleted.
            if tags := client.tags(name):
                if isinstance(space, ChartGroup):  # helm stores a version's + as _, since a tag cannot contain +
                    tags = [tag.replace("_", "+") for tag in tags]
                relative = name.removeprefix(f"{space.prefix}/")
                items.append(Repository(relative, f"{current.name}/{name}", sorted(tags, key=_tag_order, reverse=True)))
    return Contents(items)


def _tag_order(tag: str) -> tuple[object, ...]:
    """Ranks `latest` highest, then versions in SemVer order, then all other tags."""
    version = re.fullmatch(r"v?(\d+(?:\.\d+)*)([-+].*)?", tag)
    numbers, rest = ([int(part) for part in version[1].split(".")], version[2] or "") if version else ([], tag)
    return tag == "latest", numbers, not rest.startswith("-"), re.sub(r"\d+", lambda digits: digits[0].zfill(20), rest)
