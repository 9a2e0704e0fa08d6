"""What an image namespace or a chart group holds, read from the registry when it is asked for."""

import re
from dataclasses import dataclass, field

from clusters import registry
from tenancy.models.registry import ChartGroup, RegistrySpace

from .client import Client


@dataclass(frozen=True)
class Repository:
    #: Below the space's prefix.
    name: str
    #: With the registry's name.
    path: str
    #: A chart's are its versions. The highest comes first.
    tags: list[str]


@dataclass(frozen=True)
class Contents:
    items: list[Repository] = field(default_factory=list)
    is_cut_short: bool = False
    #: Why nothing can be listed.
    message: str = ""


def of(space: RegistrySpace, most: int | None = None) -> Contents:
    """Raises Retry if the registry has failed since it was last checked."""
    if not (found := registry.current()):
        return Contents(message=registry.absence())
    if not (ready := space.condition("Ready")).status:
        return Contents(message=ready.message or "The registry has not been checked yet.")
    items: list[Repository] = []
    with Client(found) as client:
        for name in client.repositories(space.prefix):
            if len(items) == most:
                return Contents(items, is_cut_short=True)
            # The catalog keeps a repository whose tags have all been deleted.
            if tags := client.tags(name):
                if isinstance(space, ChartGroup):  # a tag cannot hold a version's +
                    tags = [tag.replace("_", "+") for tag in tags]
                short = name.removeprefix(f"{space.prefix}/")
                items.append(Repository(short, f"{found.name}/{name}", sorted(tags, key=_rank, reverse=True)))
    return Contents(items)


def _rank(tag: str) -> tuple[object, ...]:
    """`latest`, then versions as SemVer orders them, then the rest."""
    version = re.fullmatch(r"v?(\d+(?:\.\d+)*)([-+].*)?", tag)
    numbers, rest = ([int(each) for each in version[1].split(".")], version[2] or "") if version else ([], tag)
    return tag == "latest", numbers, not rest.startswith("-"), re.sub(r"\d+", lambda run: run[0].zfill(20), rest)
