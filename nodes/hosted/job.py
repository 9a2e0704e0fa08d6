"""One run on one hosted cluster: its notes, and its one operation at a time."""

import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from clusters.models import Cluster
from console.core.outcomes import Failed, Wait
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.values.conditions import Condition
from nodes.drivers.cloud.api import MAX_WORDS_LENGTH
from nodes.models.credentials import account_of

from .api import OCCUPIED, HostedApi
from .values import Notes, Operation, Seen, Step

if TYPE_CHECKING:
    from .provider import HostedProvider

T = TypeVar("T")

MIN_POLL_SECONDS, MAX_POLL_SECONDS = 1, 15
STARTS_AGAIN = "Retry removes what was made, and starts again."


class Job:
    def __init__(self, cluster: Cluster, run: Run) -> None:
        self.cluster, self.run = cluster, run
        self.provider = cast("HostedProvider[Any]", cluster.provider)
        self.cloud, self.wanted = self.provider.title, self.provider.wanted(cluster)
        self.notes = Notes.model_validate(cluster.hosted_state)
        self.account = account_of(cluster.credential, cluster.tenant_id, cluster.hosted_trusted)

    @property
    def is_provisioned(self) -> bool:
        return bool(self.cluster.condition("Provisioned").status)

    def ask(self, work: Callable[[HostedApi], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with self.provider.driver.api(self.account) as api:
                return await work(api)

        return self.run.call(connected)

    def look(self) -> Seen | None:
        return self.ask(lambda api: api.look(self.wanted))

    def note(self, *conditions: Condition, **changes: Any) -> None:
        self.notes = self.notes.model_copy(update=changes)
        self.run.write(*conditions, hosted_state=self.notes.model_dump())

    def note_unless_edited(self, **changes: Any) -> None:
        """For notes that limit later edits, which one made during this run has escaped."""
        with writes.editing(None, self.cluster) as current:
            if current.generation != self.cluster.generation:
                raise Wait("Edited", "Reading the new settings.", 0)
            self.note(**changes)

    def start(self, step: Step) -> NoReturn:
        """If the worker dies before the operation is noted, the next one finds the cluster busy, and waits."""
        # A resize that fails, or whose answer is lost, leaves the pool at a size that nobody knows.
        sizes = {name: size for name, size in self.notes.sizes.items() if name not in step.sizes}
        before = self.notes
        self.note_unless_edited(started=True, unsettled=True, finished="", sizes=sizes)
        try:
            handle = self.ask(step.send)
        except Failed as refusal:
            self.note(started=before.started, unsettled=before.unsettled, sizes=before.sizes)
            if refusal.reason == OCCUPIED:
                self.wait_for_others()
            refusal.message = f"Refused {step.doing}. {refusal.message}"
            self.run.log(refusal.message, error=True)
            raise
        operation = Operation(handle=handle, doing=step.doing, kind=step.kind, sizes=step.sizes, since=time.time())
        self.note(operation=operation)
        self.run.log(f"{self.cloud} is {step.doing}.")
        self.wait(f"{self.cloud} is {step.doing}.", MIN_POLL_SECONDS)

    def follow(self) -> None:
        """Returns once no operation of ours is under way."""
        if not (operation := self.notes.operation):
            return
        # With no handle, the cloud did it at once.
        progress = self.ask(lambda api: api.progress(operation.handle)) if operation.handle else None
        if progress is None or progress.state == "done":
            self.note(operation=None, finished=operation.doing, sizes=self.notes.sizes | operation.sizes)
            self.run.log(f"{self.cloud} finished {operation.doing}.")
        elif progress.state == "running":
            pause = min(max((time.time() - operation.since) / 10, MIN_POLL_SECONDS), MAX_POLL_SECONDS)
            self.wait(f"{self.cloud} is {operation.doing}.", pause)
        elif progress.state == "forgotten" or (self.cluster.deleted_at and operation.kind != "delete"):
            self.note(operation=None)
        else:
            self.fail(operation.doing, progress.error, is_creation=operation.kind == "create")

    def fail(self, doing: str, error: str, *, is_creation: bool) -> NoReturn:
        words = " ".join(error.split())[: 2 * MAX_WORDS_LENGTH].rstrip(".") or "it gave no reason"
        message = f"{self.cloud} failed at {doing}: {words}. {STARTS_AGAIN * is_creation}".strip()
        self.run.log(message, error=True)
        self.note(operation=None, creation_failed=is_creation or self.notes.creation_failed)
        raise Failed("OperationFailed", message)

    def wait_for_others(self) -> NoReturn:
        self.wait(f"{self.cloud} is busy with the cluster. Waiting for that to end.", MAX_POLL_SECONDS / 3)

    def wait(self, message: str, seconds: float) -> NoReturn:
        type, status = ("Updating", True) if self.is_provisioned else ("Provisioned", None)
        self.run.write(Condition(type, status, "InProgress", message))
        raise Wait("InProgress", message, seconds)
