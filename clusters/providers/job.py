"""One reconciler run on a remote cluster: one that a cloud or Cluster API builds at Moorage's request."""

import time
from dataclasses import dataclass
from typing import Any, Generic, NoReturn, TypeVar

from pydantic import BaseModel

from clusters.models import Cluster
from console.core.outcomes import Wait
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.values.conditions import Condition, merge

Spec = TypeVar("Spec")
State = TypeVar("State", bound=BaseModel)
Remote = TypeVar("Remote")

MIN_POLL_SECONDS = 1
MAX_POLL_SECONDS = 15


def poll_seconds(waiting_since: float) -> float:
    """Return the pause before the next poll, which grows as the wait goes on."""
    return min(MIN_POLL_SECONDS + (time.time() - waiting_since) / 10, MAX_POLL_SECONDS)


@dataclass
class Job(Generic[Spec, State, Remote]):
    """Holds what one run works with, and writes its progress to the cluster's row.

    A run never blocks on the remote system. It starts a change and calls `wait`, and a later run, perhaps in another
    worker, continues from `state`.
    """

    cluster: Cluster
    run: Run
    #: The cluster's settings, parsed.
    spec: Spec
    #: The column `hosted_state`, parsed. Change it with `save`, and never put a secret in it.
    state: State
    #: The client for the system that builds the cluster.
    remote: Remote

    @property
    def is_provisioned(self) -> bool:
        return bool(self.cluster.condition("Provisioned").status)

    def save(self, *conditions: Condition, **changes: Any) -> None:
        """Store conditions and changes to `state`, unless they are stored already."""
        self.state = self.state.model_copy(update=changes)
        state, stored = self.state.model_dump(mode="json"), self.cluster.conditions
        if state != self.cluster.hosted_state or merge(stored, conditions) != stored:
            self.run.write(*conditions, hosted_state=state)

    def save_unless_edited(self, **changes: Any) -> None:
        """Store state that admission checks edits against. An edit during this run missed that check, so restart."""
        with writes.editing(None, self.cluster) as current:
            if current.generation != self.cluster.generation:
                raise Wait("Edited", "Reading the new settings.", 0)
            self.state = self.state.model_copy(update=changes)
            # Written even if unchanged: the write checks the lease, just before the remote system is changed.
            self.run.write(hosted_state=self.state.model_dump(mode="json"))

    def wait(self, message: str, seconds: float, *, banner: bool = True) -> NoReturn:
        """Report work in progress, and end the run until the next poll."""
        if self.is_provisioned:
            self.save(Condition("Updating", True, "InProgress", message))
        else:
            self.save(Condition("Provisioned", None, "InProgress", message))
        raise Wait("InProgress", message if banner else "", seconds)

    def report_failure(self, reason: str, message: str = "") -> None:
        """Report that the creation or the update has stopped."""
        self.run.write(Condition("Updating" if self.is_provisioned else "Provisioned", False, reason, message))
