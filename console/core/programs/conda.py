"""Fetches programs from conda-forge.

The work runs in a subprocess, since py-rattler is large, starts threads, and is rarely needed.
"""

import asyncio
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from console.environment import SOURCE_ROOT

TIMEOUT_SECONDS = 30 * 60


class FetchError(Exception):
    pass


def is_installed(prefix: Path) -> bool:
    return (prefix / ".complete").exists()


def install(prefix: Path, specs: Sequence[str], *, dependencies: bool) -> Path:
    """Install packages into a folder, unless that is done. A spec may pin a sha256."""
    if is_installed(prefix):
        return prefix
    command = [sys.executable, "-m", __name__, str(prefix), "solve" if dependencies else "exact", *specs]
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        result = subprocess.run(
            command, cwd=SOURCE_ROOT, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, umask=0o022
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise FetchError(f"Could not fetch {prefix.name} from conda-forge: {error}") from error
    if not is_installed(prefix):
        cause = result.stderr.strip().rpartition("\n")[2]
        raise FetchError(f"Could not fetch {prefix.name} from conda-forge: {cause}")
    return prefix


async def _fetch(prefix: Path, specs: list[str], solve: bool, downloads: Path) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=downloads / "index")
    if solve:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
    else:
        by_subdir = await gateway.query(["conda-forge"], [rattler.Subdir.current()], specs, recursive=False)
        records = [record for subdir in by_subdir for record in subdir]
        if len(records) != len(specs):
            sys.exit(f"it has no build of {', '.join(specs)} for this machine")
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


def _main(prefix: Path, mode: str, specs: list[str]) -> None:
    with FileLock(f"{prefix}.lock"):
        if is_installed(prefix):
            return
        # Packages have their folder's path written into them, so they cannot be built elsewhere and moved.
        shutil.rmtree(prefix, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=prefix.parent, prefix=".download-") as downloads:
            asyncio.run(_fetch(prefix, specs, mode == "solve", Path(downloads)))
        (prefix / ".complete").touch()


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
