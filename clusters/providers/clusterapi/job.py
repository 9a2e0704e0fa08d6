"""One run on one cluster: its notes, and its way to the management cluster."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn, TypeVar, cast

from clusters.kube.calls import call_api
from clusters.models import Cluster
from console.core.outcomes import Failed, Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.values.conditions import Condition, merge

from . import redaction
from .management import Management
from .notes import Notes
from .objects import GROUP, OWNER, Object, Ref, text
from .settings import ClusterApiConfig

T = TypeVar("T")

QUICKEST_LOOK, SLOWEST_LOOK = 1, 15


class Job:
    def __init__(self, cluster: Cluster, run: Run) -> None:
        self.cluster, self.run, self.manager = cluster, run, cast(Cluster, cluster.management_cluster)
        self.config, self.notes = ClusterApiConfig.of(cluster), Notes.of(cluster)
        self.owner, self.namespace = cluster.uid.hex, self.notes.namespace
        #: What must not be repeated from a server's words.
        self.hidden = set(self.config.secret_variables.values())
        self._discovered: dict[str, Any] = {}

    @property
    def is_provisioned(self) -> bool:
        return bool(self.cluster.condition("Provisioned").status)

    @property
    def place(self) -> str:
        return f"the Cluster {self.notes.namespace}/{self.notes.name}"

    def ask(self, work: Callable[[Management], Awaitable[T]]) -> T:
        if self.manager.custody:
            raise Retry("NotManaged", f"This console no longer manages the management cluster {self.manager}.")
        if not (connection := self.manager.connection):
            raise Wait("WaitingForManagementCluster", f"The management cluster {self.manager} is not up yet.")
        try:
            return call_api(
                self.run, connection, lambda api: work(Management(api, self.namespace, self.hidden, self._discovered))
            )
        except (Retry, Failed) as error:
            if error.__cause__:  # its API server was not reached, which could be taken for this cluster's
                error.message = f"Management cluster {self.manager}: {error.message}"
            raise

    def find_cluster(self) -> Object | None:
        """The Cluster in this record's place, which may be someone else's."""
        ref = Ref(GROUP, "Cluster", self.notes.name)
        return self.ask(lambda management: management.get(ref)) if ref.name else None

    def owns(self, obj: Object) -> bool:
        return text(obj, "metadata", "labels", OWNER) == self.owner

    def discard(self, refs: list[Ref]) -> None:
        """Delete those that are still this record's, and forget them all."""

        async def delete(management: Management) -> None:
            for ref in refs:
                if (live := await management.get(ref)) and self.owns(live):
                    await management.delete(live)

        if refs:
            self.ask(delete)
            self.note(made=[ref for ref in self.notes.made if ref not in refs])

    def redact(self, message: str) -> str:
        return redaction.redact(message, self.hidden)

    def note(self, *conditions: Condition, **changes: Any) -> None:
        self.notes = self.notes.model_copy(update=changes)
        state, known = self.notes.model_dump(mode="json"), self.cluster.conditions
        if state != self.cluster.hosted_state or merge(known, conditions) != known:
            self.run.write(*conditions, hosted_state=state)

    def commit_to(self, **changes: Any) -> None:
        """For notes that later edits are checked against. One made during this run was not."""
        with writes.editing(None, self.cluster) as current:
            if current.generation == self.cluster.generation:
                return self.note(**changes)
        raise Wait("Edited", "Reading the new settings.", 0)

    def wait(self, message: str) -> NoReturn:
        """Looks less often the longer nothing changes."""
        if message != self.notes.awaited:
            self.run.log(message)
            self.note(awaited=message, since=time.time())
        seconds = min(QUICKEST_LOOK + (time.time() - self.notes.since) / 10, SLOWEST_LOOK)
        if self.cluster.deleted_at:
            raise Wait("InProgress", message, seconds)
        type, status = ("Updating", True) if self.is_provisioned else ("Provisioned", None)
        self.note(Condition(type, status, "InProgress", message))
        # A message becomes a banner, which would move another pool's plus and minus under the pointer.
        raise Wait("InProgress", "" if self.is_provisioned else message, seconds)
