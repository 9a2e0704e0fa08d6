"""Cordons, drains and uncordons the nodes of a step."""

import asyncio
from collections.abc import Awaitable, Callable

from django.utils import timezone
from lightkube.resources import core_v1

from clusters.kube.client import Api
from console.core.outcomes import Failed
from nodes.drain import eviction
from nodes.values.drain.options import DrainInput
from nodes.values.drain.progress import Progress


async def uncordoned_nodes(api: Api, names: list[str]) -> list[str]:
    return [name for name in names if (live := await api.find(core_v1.Node, name)) and not eviction.is_cordoned(live)]


async def cordon(api: Api, names: list[str], on: bool) -> None:
    for name in names:
        if live := await api.find(core_v1.Node, name):
            await eviction.set_cordon(api, live, on)


async def drain(
    api: Api, options: dict[str, DrainInput], is_wanted: Callable[[], Awaitable[bool]] | None = None
) -> bool:
    """Return False if the drain was no longer wanted before it finished. Raises Failed if a node cannot be drained."""
    now = timezone.now()
    running = {name: Progress.model_validate({"options": options[name], "startedAt": now}) for name in options}
    while not is_wanted or await is_wanted():
        for name, progress in list(running.items()):
            pods = await eviction.pods_on(api, name)
            if not progress.is_planned:
                progress.plan(pods, await eviction.daemon_sets_of(api, pods))
            progress.observe(pods)
            await eviction.evict(api, progress.to_evict(timezone.now()), progress.options.grace_period)
            result = progress.condition(timezone.now())
            if result.status is False:
                raise Failed("DrainFailed", f"{name} could not be drained, and was left as it was. {result.message}")
            if result.status:
                del running[name]
        if not running:
            return True
        await asyncio.sleep(1)
    return False
