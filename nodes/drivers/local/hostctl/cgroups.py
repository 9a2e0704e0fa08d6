"""Gives each host its own cgroup, through which all its processes can be found and killed."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from .system import HostError

ROOT = Path("/sys/fs/cgroup")


def _is_unified() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def _systemd_owns_the_tree() -> bool:
    return _is_unified() and Path("/run/systemd/system").is_dir()


def paths_for(name: str) -> list[Path]:
    if _systemd_owns_the_tree():
        return [ROOT / "machine.slice" / f"{name}.scope"]
    if _is_unified():
        # On v2, a cgroup that has processes, such as the caller's, cannot delegate controllers to children.
        return [ROOT / name]
    paths = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        hierarchy = ROOT / (controllers.removeprefix("name=") or "unified")
        if hierarchy.is_dir():
            paths.append(hierarchy / own.lstrip("/") / name)
    return paths


def launcher(name: str) -> list[str]:
    """Returns the prefix for a host's command line, if systemd has to create the cgroup."""
    if not _systemd_owns_the_tree():
        return []
    options = ["--quiet", "--scope", "--collect", "--slice=machine.slice", "--property=Delegate=yes"]
    return ["systemd-run", *options, f"--unit={name}"]


def enter(paths: list[Path], pid: int) -> None:
    if _systemd_owns_the_tree():
        return
    for path in paths:
        path.mkdir(exist_ok=True)
        for setting in ("cpuset.cpus", "cpuset.mems"):
            # A new v1 cpuset is empty, and refuses processes until it is filled.
            if not _is_unified() and (path / setting).exists():
                (path / setting).write_text((path.parent / setting).read_text())
        (path / "cgroup.procs").write_text(str(pid))


def destroy(paths: list[Path]) -> None:
    """Kill every process in these cgroups, and remove them."""
    deadline = time.monotonic() + 30
    while remaining := [path for path in paths if path.exists()]:
        if time.monotonic() > deadline:
            raise HostError(f"Processes in {remaining[0]} did not end.")
        for path in remaining:
            for folder, _, _ in os.walk(path, topdown=False):
                _kill_and_remove(Path(folder))
        time.sleep(0.02)


def _kill_and_remove(cgroup: Path) -> None:
    # Busy and vanished cgroups are both left to the next round.
    with suppress(OSError):
        for pid in map(int, (cgroup / "cgroup.procs").read_text().split()):
            if pid > 0:  # 0 stands for a process in another PID namespace
                os.kill(pid, signal.SIGKILL)
        cgroup.rmdir()
