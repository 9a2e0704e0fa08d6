"""Finds machines that carry Moorage's tag and have no node. It only lists them: a person decides what goes."""

from collections.abc import Callable

from nodes.drivers.base import Tagged
from nodes.models import Node

TAG_DIGITS = 12
MAX_LISTED = 200


def orphans(list_tagged: Callable[[], list[Tagged] | None]) -> list[str] | None:
    """None where the provider cannot list its machines."""
    # Read before and after, so that a node which comes or goes during the listing is no orphan.
    known = _known()
    if (tagged := list_tagged()) is None:
        return None
    known |= _known()
    return sorted(each.description for each in tagged if each.node[:TAG_DIGITS] not in known)[:MAX_LISTED]


def _known() -> set[str]:
    return {uid.hex[:TAG_DIGITS] for uid in Node.objects.filter(template__isnull=False).values_list("pk", flat=True)}
