"""The result of a rehearsal, as stored with a plan."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field

RETRY_AFTER = timedelta(minutes=5)


class Problem(BaseModel, frozen=True):
    reason: Literal["FlagRefused", "DoesNotStart", "RemovedAPI", "Undecodable", "NotRun"]
    #: A unit or a resource. With the reason, it identifies the problem in stored approvals.
    subject: str
    message: str

    @property
    def key(self) -> str:
        return f"rehearsal {self.reason} {self.subject}"


class Rehearsal(BaseModel):
    #: A digest of the configurations that were rehearsed.
    target: str
    snapshot: str
    finished_at: datetime
    #: Those that the target's API server read back.
    object_count: int = 0
    problems: list[Problem] = Field(default_factory=list)
    #: What could not be rehearsed.
    notes: list[str] = Field(default_factory=list)

    def is_current(self, snapshot: str, now: datetime) -> bool:
        has_run = all(problem.reason != "NotRun" for problem in self.problems)
        return self.snapshot == snapshot and (has_run or now - self.finished_at < RETRY_AFTER)
