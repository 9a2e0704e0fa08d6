"""Restores a database into a scratch etcd in a sandbox with no network, and counts what is in it."""

import asyncio
import platform
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE

from django.conf import settings

from console.core.outcomes import Failed
from console.core.programs import processes, sandbox
from nodes.binaries.releases import Release, architecture_of

MAX_SECONDS = 600
MAX_MEMORY = 4 << 30
MAX_KINDS = 2000
# These name sockets in the working folder, so that nothing listens on the network.
CLIENT, PEER = "unix://localhost:2379", "unix://localhost:2380"
MEMBER = (
    "--name=scratch",
    "--data-dir=data",
    f"--initial-cluster=scratch={PEER}",
    f"--initial-advertise-peer-urls={PEER}",
)
LISTENING = (f"--listen-client-urls={CLIENT}", f"--advertise-client-urls={CLIENT}", f"--listen-peer-urls={PEER}")


async def count_objects(release: Release, database: Path) -> dict[str, int]:
    """Return the number of objects of each resource. Raises Failed if the database cannot be restored."""
    cache, folder = settings.MOORAGE.cache, database.parent
    architecture = architecture_of(platform.machine())
    binaries = [release.binary(name, architecture) for name in ("etcd", "etcdctl", release.restore_program)]
    for binary in binaries:
        await binary.package.obtain(cache)
    etcd, etcdctl, restorer = programs = [binary.source(cache) for binary in binaries]
    start = partial(_start, await sandbox_prefix(folder, programs))
    await _output(await start(restorer, "snapshot", "restore", database.name, *MEMBER))
    server = await start(etcd, *MEMBER, *LISTENING, "--logger=zap", "--log-level=error")
    serving = asyncio.create_task(_output(server))
    try:
        while not (serving.done() or (folder / CLIENT.removeprefix("unix://")).exists()):
            await asyncio.sleep(0.05)
        timeouts = (f"--dial-timeout={MAX_SECONDS}s", f"--command-timeout={MAX_SECONDS}s")
        client = await start(
            etcdctl, f"--endpoints={CLIENT}", *timeouts, "get", "/registry/", "--prefix", "--keys-only"
        )
        listing = asyncio.create_task(_output(client))
        try:
            [first, *_], _ = await asyncio.wait([serving, listing], return_when=asyncio.FIRST_COMPLETED)
            counts = Counter(map(_resource, first.result().split()))
        finally:
            listing.cancel()
    finally:
        serving.cancel()
        await asyncio.wait([serving])
    if not counts["namespaces"]:
        raise Failed("Empty", "The snapshot restores, and holds no Kubernetes cluster.")
    return dict(counts.most_common(MAX_KINDS))


def _resource(key: str) -> str:
    first, second, *_ = [*key.split("/")[2:], ""]
    if first == "services":
        return "endpoints" if second == "endpoints" else first
    if first == "minions":
        return "nodes"
    return f"{second}.{first}"[:300] if "." in first else first[:300]


async def sandbox_prefix(folder: Path, programs: Sequence[Path]) -> list[str]:
    """Return the command prefix that shows a program only these programs and the working folder."""
    prefix = await asyncio.to_thread(sandbox.require, settings.MOORAGE, network=False)
    for program in map(str, programs):
        prefix += ["--ro-bind", program, program]
    return [*prefix, "--bind", str(folder), str(folder), "--chdir", str(folder)]


def limited_command(prefix: list[str], *command: object) -> list[str]:
    return ["prlimit", f"--data={MAX_MEMORY}", *prefix, *map(str, command)]


async def _start(prefix: list[str], *command: object) -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        *limited_command(prefix, *command), env={"PATH": sandbox.PATH}, stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    )


async def _output(process: asyncio.subprocess.Process) -> str:
    try:
        output, errors = await processes.finish(process, MAX_SECONDS)
    except TimeoutError:
        raise Failed("NotRestorable", f"The scratch etcd did not answer within {MAX_SECONDS} s.") from None
    if process.returncode:
        cause = "\n".join(line[:400] for line in errors.decode(errors="replace").strip().splitlines()[-5:])
        raise Failed("NotRestorable", f"The snapshot does not restore into a scratch etcd.\n{cause}")
    return output.decode(errors="replace")
