"""Empties a step's nodes, and gives them back."""

import asyncio
from collections.abc import Awaitable, Callable

from django.utils import timezone
from lightkube.resources import core_v1

from clusters.kube.client import Api
from console.core.outcomes import Failed
from nodes.drain import calls
from nodes.values.drain.options import DrainInput
from nodes.values.drain.progress import Progress


async def open_nodes(api: Api, names: list[str]) -> list[str]:
    """Those that nobody has cordoned."""
    return [name for name in names if (live := await api.find(core_v1.Node, name)) and not calls.is_cordoned(live)]


async def cordon(api: Api, names: list[str], on: bool) -> None:
    for name in names:
        if live := await api.find(core_v1.Node, name):
            await calls.set_cordon(api, live, on)


async def drain(api: Api, options: dict[str, DrainInput], is_wanted: Callable[[], Awaitable[bool]]) -> bool:
    """False if it was no longer wanted before it ended. Raises Failed."""
    now = timezone.now()
    running = {name: Progress.model_validate({"options": each, "startedAt": now}) for name, each in options.items()}
    while await is_wanted():
        for name, progress in list(running.items()):
            pods = await calls.pods_on(api, name)
            if not progress.is_planned:
                progress.plan(pods, await calls.daemon_sets_of(api, pods))
            progress.observe(pods)
            await calls.evict(api, progress.to_evict(timezone.now()), progress.options.grace_period)
            verdict = progress.verdict(timezone.now())
            if verdict.status is False:
                raise Failed("DrainFailed", f"{name} could not be drained, and was left as it was. {verdict.message}")
            if verdict.status:
                del running[name]
        if not running:
            return True
        await asyncio.sleep(1)
    return False
