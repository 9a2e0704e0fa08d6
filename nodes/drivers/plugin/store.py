"""A plug-in's StorePath. The folder lasts for one run; its small files are kept with the node."""

import base64
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings

from console.environment import private_folder

#: Holds the settings that name a file. They are written anew for each run.
GIVEN = "given"
MAX_KEPT_BYTES = 512 * 1024
MAX_KEPT_FILES = 200
# Longer than any run. What is older was left by a worker that died.
STALE_SECONDS = 24 * 3600


@contextmanager
def opened(machine_name: str, kept: dict[str, str], given: dict[str, str]) -> Iterator[Path]:
    parent = private_folder(private_folder(settings.MOORAGE.run_folder) / "plugins")
    for other in parent.iterdir():
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > STALE_SECONDS:
                shutil.rmtree(other)
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        for expected in (f"machines/{machine_name}", "certs", "cache"):
            (folder / expected).mkdir(parents=True)
        files = {path: base64.b64decode(text) for path, text in kept.items()}
        for path, content in (files | {f"{GIVEN}/{key}": text.encode() for key, text in given.items()}).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).touch(0o600)
            (folder / path).write_bytes(content)
        yield folder


def collect(folder: Path) -> dict[str, str]:
    """The smallest files first, so that a disk image never crowds out a key."""
    kept, room = {}, MAX_KEPT_BYTES
    for path, content in sorted(_small_files(folder), key=lambda file: (len(file[1]), file[0]))[:MAX_KEPT_FILES]:
        if (room := room - len(content)) >= 0:
            kept[path] = base64.b64encode(content).decode()
    return kept


def _small_files(folder: Path) -> Iterator[tuple[str, bytes]]:
    """Never through a link, which could point at something of the console's."""
    for parent, folders, names, descriptor in os.fwalk(folder):
        if Path(parent) == folder:
            folders[:] = set(folders) - {GIVEN, "cache"}
        for name in sorted(names)[:MAX_KEPT_FILES]:
            with suppress(OSError):
                file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
                with os.fdopen(file, "rb") as stream:
                    facts = os.fstat(file)
                    if stat.S_ISREG(facts.st_mode) and facts.st_size <= MAX_KEPT_BYTES:
                        yield str(Path(parent, name).relative_to(folder)), stream.read(MAX_KEPT_BYTES)
