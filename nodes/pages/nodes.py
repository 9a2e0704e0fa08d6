from typing import Any

from django.utils.text import Truncator

from console.core.models import User
from console.core.pages.base import ActionPage
from nodes.machines.power import request_power
from nodes.models import Node
from nodes.values.scheduling import metadata


class PowerOn(ActionPage):
    def act(self, obj: Node) -> None:
        request_power(self.user, obj, on=True)


class PowerOff(ActionPage):
    def act(self, obj: Node) -> None:
        request_power(self.user, obj, on=False)


def overview(user: User, node: Node) -> dict[str, Any]:
    live = node.live_marks
    shown = {
        part.capitalize(): [
            (_written(part, key, value), key in node.owned_keys.get(part, ()))
            for key, value in sorted(live[part].items())
        ]
        for part in (metadata.LABELS, metadata.TAINTS, metadata.ANNOTATIONS)
    }
    goes_on = node.deleted_at and not node.condition("Drained").status  # a deletion's does, past its timeout
    return {"marks_shown": list(shown.items()), "is_drain_active": bool(node.has_running_drain or goes_on)}


def _written(part: str, key: str, value: str) -> str:
    """As for kubectl."""
    name, colon, effect = key.partition(":") if part == metadata.TAINTS else (key, "", "")
    return f"{name}{f'={Truncator(value).chars(80)}' if value else ''}{colon}{effect}"
