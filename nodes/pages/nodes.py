from console.core.pages.base import ActionPage

from ..lifecycle import request_power
from ..models import Node


class PowerOn(ActionPage):
    def act(self, obj: Node) -> None:
        request_power(self.user, obj, on=True)


class PowerOff(ActionPage):
    def act(self, obj: Node) -> None:
        request_power(self.user, obj, on=False)
