"""The overview of an image namespace or a chart group."""

from typing import Any

from clusters import registry
from console.core.kinds import Panel
from console.core.models import User
from console.core.outcomes import Retry
from tenancy.models.registry import ChartGroup, RegistrySpace
from tenancy.registry import commands, contents

from .projects import lock_context

# Each repository costs a call to the registry.
MAX_REPOSITORIES = 100


def _context(user: User, space: RegistrySpace) -> dict[str, Any]:
    try:
        listed = contents.fetch(space, MAX_REPOSITORIES)
    except Retry as failure:
        listed = contents.Contents(message=failure.message)
    current = registry.current()
    return {
        "registry": current,
        "contents": listed,
        **lock_context(user, space.lock_holder),
        "is_charts": isinstance(space, ChartGroup),
        "steps": commands.steps(current, space, user, next(iter(listed.items), None)) if current else [],
    }


def panels() -> list[Panel]:
    return [
        Panel("tenancy/registry/notices.html", _context, place="top"),
        Panel("tenancy/registry/repositories.html"),
        Panel("tenancy/registry/commands.html"),
        Panel("tenancy/registry/details.html", place="side"),
    ]
