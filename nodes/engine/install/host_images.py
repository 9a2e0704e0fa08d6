"""Brings images to hosts, and labels each node with those that it has, so that their pods go nowhere else."""

import shlex
import tempfile
from pathlib import Path

from lightkube.resources.core_v1 import Node
from lightkube.types import PatchType

from clusters.kube.client import Api
from console.core.outcomes import Failed, Outcome
from nodes.binaries import pulled
from nodes.binaries.upstream import Image
from nodes.engine.components import runtime
from nodes.engine.components.base import Component
from nodes.engine.topology import image_labels
from nodes.ssh.shell import CommandFailed

from .build import Build, HostJob

MAX_PAUSE_BYTES = 32 << 20


async def bring(build: Build, job: HostJob, name: str, source: str) -> None:
    """Import an image of a release, unless the host has been given it."""
    key = image_labels.key_of(name)
    if job.node.applied.get(key) != name:
        image = Image(name, job.host.facts.architecture, source)
        await image.obtain(build.cache)
        await job.installer.import_image(image.archive(build.cache), name, job.host.runtime)
        await label_node(build, job, name)
        await build.record(job, {key: name})


async def label_node(build: Build, job: HostJob, *new: str) -> None:
    if labels := image_labels.of([*image_labels.recorded(job.node.applied), *new]):
        async with Api(build.connection) as api:
            await api.patch(Node, job.node.name, {"metadata": {"labels": labels}}, patch_type=PatchType.MERGE)


async def provide_pause(build: Build, job: HostJob, containerd: Component) -> None:
    """Bring the release's pause image. Any other, the console pulls only for a host that cannot."""
    for image in containerd.images:
        await image.obtain(build.cache)
        await job.installer.import_image(image.archive(build.cache), image.name, job.host.runtime)
    layout = build.node_layout(job)
    name, needs_login = runtime.pause_image(layout, job.host), runtime.pause_needs_login(layout, job.host)
    check = runtime.has_image(job.host.runtime, shlex.quote(name)) if needs_login else containerd.check
    try:
        await job.installer.shell.run(check)
    except CommandFailed as failure:
        with tempfile.NamedTemporaryFile() as file:
            try:
                await pulled.save_image(name, job.host.facts.architecture, layout.access, file, MAX_PAUSE_BYTES)
            except Outcome as outcome:
                if needs_login:  # the host has not tried, and may well reach it
                    return await build.log(f"The pause image is left for containerd to pull. {outcome}", job)
                remedy = "Import it on the host, or give the cluster a releaseSource that has one."
                raise Failed(failure.reason, f"{failure.message}\nNor can the console: {outcome} {remedy}") from None
            await job.installer.import_image(Path(file.name), name, job.host.runtime)
        await build.log(f"Brought the pause image {name}", job)
