"""Brings into the cache what the hosts are about to need, and nothing else."""

import asyncio
from collections.abc import Iterable

from console.core.programs import conda
from nodes.binaries.conda_forge import Package
from nodes.binaries.pulled import Pulled
from nodes.binaries.upstream import Download

from .build import Build, Job


async def fetch_release(build: Build) -> None:
    jobs = [job for job in build.jobs if job.plan and not job.failure]
    # A file that only a new worker needs, such as one for its architecture, fails that worker and not the cluster.
    newcomers = [job for job in jobs if job.is_joining and not job.node.serves]
    started: dict[Package | Download | Pulled, asyncio.Task[None]] = {}

    async def obtain(needing: Iterable[Job]) -> None:
        wanted = dict.fromkeys(package for job in needing if job.plan for package in job.plan.packages)
        missing = [package for package in wanted if not conda.is_installed(package.folder(build.cache))]
        if new := [package for package in missing if package not in started]:
            started.update({package: asyncio.create_task(package.obtain(build.cache)) for package in new})
            source = "" if all(isinstance(each, Pulled) for each in new) else f" from {build.release.origin.source}"
            await build.log(f"Fetching {', '.join(map(str, new))}{source}")
        # Each is left to end, so that a retry has only the failed ones to fetch.
        for result in await asyncio.gather(*(started[package] for package in missing), return_exceptions=True):
            if result:
                raise result

    try:
        await obtain(job for job in jobs if job not in newcomers)
        await build.on_each(newcomers, lambda job: obtain([job]))
    finally:
        for task in started.values():
            task.cancel()
