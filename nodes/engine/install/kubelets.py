"""Restarts kubelets a few at a time. One that starts reports its pods as unready until it has probed them again."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from lightkube.core.generic_client import ALL_NS
from lightkube.resources.core_v1 import Pod

from clusters.kube.client import ERRORS, Api
from nodes.values.observations import is_ready

from .build import Build, HostJob

#: How long a kubelet takes to report on its pods.
REPORT_SECONDS = 4
MAX_WAIT_SECONDS = 120


async def in_batches(build: Build, jobs: Sequence[HostJob], restart: Callable[[HostJob], Awaitable[None]]) -> None:
    size = build.cluster.rke.strategy.batch_size(sum(node.worker for node in build.nodes))
    if len(jobs) <= size:
        return await build.for_each_host(jobs, restart)
    async with Api(build.connection) as api:
        for start in range(0, len(jobs), size):
            batch = jobs[start : start + size]
            were_ready = {uid for uid, is_up in (await _pods_of(api, batch)).items() if is_up}
            await build.for_each_host(batch, restart)
            deadline = time.monotonic() + MAX_WAIT_SECONDS
            while were_ready and time.monotonic() < deadline:
                await asyncio.sleep(REPORT_SECONDS)
                pods = await _pods_of(api, batch)
                if all(pods.get(uid, True) for uid in were_ready):
                    break


async def _pods_of(api: Api, jobs: Sequence[HostJob]) -> dict[str, bool]:
    """Return whether each pod that is meant to run is ready. An API that is down changes no endpoint either."""
    pods: list[Any] = []
    with suppress(*ERRORS):
        for job in jobs:
            fields = {"spec.nodeName": job.node.name, "status.phase": "Running"}
            pods += [pod async for pod in api.list(Pod, namespace=ALL_NS, fields=fields)]
    return {pod.metadata.uid: is_ready(pod) for pod in pods if not pod.metadata.deletionTimestamp}
