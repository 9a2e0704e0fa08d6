from dataclasses import dataclass
from typing import TYPE_CHECKING

from console.core.values.problems import Conflict

if TYPE_CHECKING:
    from . import Resource


@dataclass
class Preconditions:
    """The uid and resourceVersion that a writer expects the object to have. An empty value matches any."""

    uid: str = ""
    version: str = ""

    def check(self, obj: "Resource") -> None:
        if obj._state.adding and (self.uid or self.version):
            raise Conflict(f"A new {obj.noun()} has no uid or resourceVersion yet. Leave them out to create it.")
        if self.uid and self.uid.lower() != str(obj.pk):
            raise Conflict(f"The {obj.noun()} '{obj.name}' has another uid than the one that you read. Read it again.")
        if self.version and self.version != str(obj.resource_version):
            raise Conflict(f"The {obj.noun()} '{obj.name}' has changed since you read it. Read it again.")
