"""The two kinds of phase, and the code that runs them."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from asgiref.sync import sync_to_async

from console.core.outcomes import Outcome
from console.core.values.conditions import timestamp
from nodes.engine.install.build import Build


@dataclass(frozen=True)
class Phase:
    """One step of the engine's procedure. To add one, put it in its place in `PHASES` in nodes/engine/reconciler.py.

    On every reconcile of a cluster, the worker that holds its lease goes through the phases in order. It calls
    `should_run(build)` just before each, and then `run(build)` if that is true. `should_run` must change nothing.
    `run` returns None, or the seconds after which the cluster should be reconciled again.

    A phase with more to do raises Wait, and one that went wrong raises Retry or Failed. Each of these skips the later
    phases, and the next reconcile starts from the top, so two disruptive operations never overlap. A phase must be
    idempotent, keep its progress in the database through `build.run.write`, and make network calls through `build.call`
    or `build.run.call`, which cancel them if the lease is lost.
    """

    title: str
    run: Callable[[Build], float | None]
    should_run: Callable[[Build], object] = lambda build: True
    #: Also run it after an earlier phase has raised Wait, Retry or Failed.
    even_after_exit: bool = False


@dataclass(frozen=True)
class InstallPhase:
    """One step of installing on the hosts. To add one, put it inside `Install(...)` in nodes/engine/reconciler.py.

    Install phases run concurrently: each starts once the phases whose `run` is in its `after` have ended, and the
    first error cancels the rest. `should_run` is evaluated for all of them before any starts, because those that will
    run are listed by `title` in the cluster's status. `run` must be idempotent and skip hosts that need nothing. It
    works on hosts through `build.for_each_host`, so that one host's failure does not stop the others.
    """

    title: str
    run: Callable[[Build], Awaitable[None]]
    after: Sequence[Callable[[Build], Awaitable[None]]] = ()
    should_run: Callable[[Build], object] = lambda build: True


def run_in_order(phases: Sequence[Phase], build: Build) -> float | None:
    """Run the phases, and return the shortest delay that any of them asked for."""
    delays = []
    early_exit = None
    for phase in phases:
        if early_exit and not phase.even_after_exit:
            continue
        try:
            if phase.should_run(build):
                delays.append(phase.run(build))
        except Outcome as outcome:
            early_exit = outcome
    if early_exit:
        raise early_exit
    return min(filter(None, delays), default=None)


async def run_concurrently(phases: Sequence[InstallPhase], build: Build) -> None:
    """Run each phase as soon as its dependencies have ended, and show the progress in the cluster's `steps`."""
    needed = [phase.title for phase in phases if phase.should_run(build)]
    steps: dict[str, dict[str, Any]] = {title: {"name": title, "state": "Pending"} for title in needed}
    tasks: dict[object, asyncio.Task[None]] = {}

    async def show(phase: InstallPhase, **fields: Any) -> None:
        steps[phase.title] = steps[phase.title] | fields
        await sync_to_async(build.run.write)(steps=list(steps.values()))

    async def run(phase: InstallPhase) -> None:
        if phase.after:
            await asyncio.wait([tasks[earlier] for earlier in phase.after])
        if any(tasks[earlier].cancelled() or tasks[earlier].exception() for earlier in phase.after):
            raise asyncio.CancelledError
        if phase.title not in steps:
            return
        started = time.monotonic()
        await show(phase, state="Running", startedAt=timestamp())
        try:
            await phase.run(build)
        except Exception:
            await show(phase, state="Failed")
            raise
        await show(phase, state="Done", seconds=round(time.monotonic() - started, 1))

    try:
        async with asyncio.TaskGroup() as group:
            for phase in phases:
                tasks[phase.run] = group.create_task(run(phase))
    except ExceptionGroup:
        for phase in phases:
            if steps.get(phase.title, {}).get("state") == "Running":
                await show(phase, state="Pending")
        raise
