"""The plan of a fleet update and its progress, as stored. The field names are stored keys."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, groupby, islice, repeat
from typing import Literal, TypeVar, get_args
from uuid import UUID

from pydantic import BaseModel, Field

State = Literal["Pending", "Updating", "Checking", "Done", "Failed", "Skipped", "Refused"]
STATES = get_args(State)
T = TypeVar("T")


class ClusterPlan(BaseModel):
    """What the update does to one cluster."""

    changes: list[str] = Field(default_factory=list)
    steps: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    #: One key for each thing that a person has to agree to. An approval covers any plan whose facts are among these.
    facts: list[str] = Field(default_factory=list)
    #: The pools whose nodes are replaced.
    rolled_pools: list[str] = Field(default_factory=list)


class Target(BaseModel):
    """One selected cluster."""

    name: str
    uid: UUID
    #: From 1. It is 0 for a cluster that the update leaves alone from the start.
    wave: int = 0
    plan: ClusterPlan = Field(default_factory=ClusterPlan)
    state: State = "Pending"
    #: What it waits for, or why it failed or was left out.
    note: str = ""
    #: Whether the change has been written to the cluster.
    is_started: bool = False
    #: Its timeout counts from here. A pause or a closed maintenance window moves it.
    since: datetime | None = None
    #: Whether the update paused the cluster's own plan, and so may resume it.
    is_paused: bool = False
    operation: str = ""
    check: str = ""

    @property
    def is_in_progress(self) -> bool:
        return self.state in ("Updating", "Checking")

    @property
    def is_over(self) -> bool:
        return self.state in ("Done", "Skipped")


class Plan(BaseModel):
    targets: list[Target] = Field(default_factory=list)
    #: The generation of the update that it was made for.
    generation: int = 0
    digest: str = ""
    #: How many waves have ended their soak time, and until when the next one soaks.
    finished_waves: int = 0
    soaks_until: datetime | None = None

    @property
    def wave_count(self) -> int:
        return max((target.wave for target in self.targets), default=0)

    @property
    def current_wave(self) -> list[Target]:
        return self.wave(self.finished_waves + 1)

    @property
    def waves(self) -> list[list[Target]]:
        return [self.wave(number) for number in range(1, self.wave_count + 1)]

    @property
    def left_out(self) -> list[Target]:
        return self.wave(0)

    @property
    def unfinished(self) -> list[Target]:
        return [target for target in self.targets if target.wave and not target.is_over]

    def wave(self, number: int) -> list[Target]:
        return [target for target in self.targets if target.wave == number]

    def in_state(self, state: State) -> list[Target]:
        return [target for target in self.targets if target.state == state]


def split_into_waves(ordered: Iterable[tuple[str, T]], sizes: Sequence[int]) -> Iterator[list[T]]:
    """Each item comes with its stage, and no wave mixes two stages. The last size repeats."""
    remaining_sizes = chain(sizes, repeat(sizes[-1]))
    for _, stage in groupby(ordered, key=lambda pair: pair[0]):
        items = [item for _, item in stage]
        rest = iter(items)
        for first in rest:
            yield [first, *islice(rest, next(remaining_sizes) - 1)]
