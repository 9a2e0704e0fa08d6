"""Starts and polls a cloud's long-running operations. A cluster has at most one at a time."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from clusters.providers.job import MAX_POLL_SECONDS, MIN_POLL_SECONDS, Job, poll_seconds
from console.core.outcomes import Failed
from console.core.reconcile.run import Run
from nodes.drivers.base import Account
from nodes.drivers.cloud.api import MAX_DETAIL_LENGTH

from .api import OPERATION_IN_PROGRESS, HostedApi
from .values import DesiredCluster, ObservedCluster, Operation, State, Step

T = TypeVar("T")


@dataclass(frozen=True)
class Cloud:
    """A cloud, as one run of a hosted cluster uses it."""

    title: str
    #: Names the cluster in messages, as in "the cluster c in the resource group g".
    cluster_description: str
    api: type[HostedApi]
    account: Account
    run: Run

    def __str__(self) -> str:
        return self.title

    def call(self, work: Callable[[HostedApi], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with self.api(self.account) as api:
                return await work(api)

        return self.run.call(connected)


HostedJob = Job[DesiredCluster[Any], State, Cloud]


def observe(job: HostedJob) -> ObservedCluster | None:
    return job.remote.call(lambda api: api.observe(job.spec))


def start(job: HostedJob, step: Step) -> NoReturn:
    """If the worker dies before the operation is stored, the next run finds the cluster busy and waits."""
    before = job.state
    # After a resize that fails, or whose response is lost, the pool's size is unknown.
    sizes = {name: size for name, size in before.sizes.items() if name not in step.sizes}
    job.save_unless_edited(started=True, unsettled=True, finished="", sizes=sizes)
    try:
        handle = job.remote.call(step.send)
    except Failed as refusal:
        job.save(started=before.started, unsettled=before.unsettled, sizes=before.sizes)
        if refusal.reason == OPERATION_IN_PROGRESS:
            wait_while_busy(job)
        refusal.message = f"Refused {step.doing}. {refusal.message}"
        job.run.log(refusal.message, error=True)
        raise
    job.save(operation=Operation(handle=handle, doing=step.doing, kind=step.kind, sizes=step.sizes, since=time.time()))
    job.run.log(f"{job.remote} is {step.doing}.")
    job.wait(f"{job.remote} is {step.doing}.", MIN_POLL_SECONDS)


def start_deletion(job: HostedJob) -> NoReturn:
    start(job, Step("deleting the cluster", lambda api: api.delete(job.spec), "delete"))


def poll(job: HostedJob) -> None:
    """Check the stored operation, if there is one. Raises Wait while it runs, and Failed if it has failed."""
    operation = job.state.operation
    if not operation:
        return
    # An operation with no handle finished at once.
    progress = job.remote.call(lambda api: api.progress(operation.handle)) if operation.handle else None
    if progress is None or progress.state == "done":
        job.save(operation=None, finished=operation.doing, sizes=job.state.sizes | operation.sizes)
        job.run.log(f"{job.remote} finished {operation.doing}.")
    elif progress.state == "running":
        job.wait(f"{job.remote} is {operation.doing}.", poll_seconds(operation.since))
    elif progress.state == "expired" or (job.cluster.deleted_at and operation.kind != "delete"):
        job.save(operation=None)
    else:
        fail(job, operation.doing, progress.error, is_creation=operation.kind == "create")


def fail(job: HostedJob, doing: str, error: str, *, is_creation: bool) -> NoReturn:
    cause = " ".join(error.split())[: 2 * MAX_DETAIL_LENGTH].rstrip(".") or "it gave no reason"
    message = f"{job.remote} failed at {doing}: {cause}."
    if is_creation:
        message += " Retry deletes what was created, and starts again."
    job.run.log(message, error=True)
    job.save(operation=None, creation_failed=is_creation or job.state.creation_failed)
    raise Failed("OperationFailed", message)


def wait_while_busy(job: HostedJob) -> NoReturn:
    """Wait for an operation that Moorage is not polling, such as the cloud's own maintenance."""
    job.wait(f"{job.remote} is busy with the cluster. Waiting for that to end.", MAX_POLL_SECONDS / 3)
