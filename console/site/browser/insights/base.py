from dataclasses import dataclass, field
from typing import Any

from console.site.workloads.objects import State

MAX_ROWS = 50


@dataclass(frozen=True)
class Insight:
    #: In templates/site/browser/insights/. It gets `facts`.
    template: str
    facts: dict[str, Any]
    #: Its message is the cause, which the page shows first.
    state: State | None = None
    #: More that the reader should know, each with a tone.
    notes: list[tuple[str, str]] = field(default_factory=list)
