"""Runs the phases, each as soon as it may, and shows them as steps."""

import asyncio
import time
from typing import Any

from asgiref.sync import sync_to_async

from console.core.values.conditions import timestamp

from .install.build import Build
from .phases import PHASES, Phase


async def run_phases(build: Build) -> None:
    has_balancers = any(node.load_balancer for node in build.nodes)
    relevant = [phase for phase in PHASES if has_balancers or not phase.is_for_balancers]
    needed = [phase.title for phase in relevant if not build.can_skip(*phase.units)]
    steps: dict[str, dict[str, Any]] = {title: {"name": title, "state": "Pending"} for title in needed}
    tasks: dict[object, asyncio.Task[None]] = {}

    async def show(phase: Phase, **facts: Any) -> None:
        steps[phase.title] = steps[phase.title] | facts
        await sync_to_async(build.run.write)(steps=list(steps.values()))

    async def run(phase: Phase) -> None:
        if phase.after:
            await asyncio.wait([tasks[earlier] for earlier in phase.after])
        if any(tasks[earlier].cancelled() or tasks[earlier].exception() for earlier in phase.after):
            raise asyncio.CancelledError
        if phase.title not in steps:
            return
        started = time.monotonic()
        await show(phase, state="Running", startedAt=timestamp())
        try:
            await phase.act(build)
        except Exception:
            await show(phase, state="Failed")
            raise
        await show(phase, state="Done", seconds=round(time.monotonic() - started, 1))

    try:
        async with asyncio.TaskGroup() as group:
            for phase in PHASES:
                tasks[phase.act] = group.create_task(run(phase))
    except ExceptionGroup:
        for phase in PHASES:
            if steps.get(phase.title, {}).get("state") == "Running":
                await show(phase, state="Pending")
        raise
