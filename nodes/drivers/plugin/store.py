"""A plug-in's StorePath: a folder that lasts for one run, and whose small files are saved with the node."""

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

#: The subfolder for settings that are files, which are rewritten for each run.
SETTINGS_FOLDER = "given"
#: Where the plug-in sees the folder. This must not change, because a plug-in's saved state contains paths.
MOUNT_POINT = "/store"
MAX_SAVED_BYTES = 512 * 1024
MAX_SAVED_FILES = 200
# Longer than any run, so an older folder was left by a worker that died.
STALE_SECONDS = 24 * 3600


@contextmanager
def opened(machine_name: str, saved: dict[str, str], setting_files: dict[str, str]) -> Iterator[Path]:
    parent = private_folder(private_folder(settings.MOORAGE.run_folder) / "plugins")
    for other in parent.iterdir():
        with suppress(OSError):
            if time.time() - other.stat().st_mtime > STALE_SECONDS:
                shutil.rmtree(other)
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        for expected in (f"machines/{machine_name}", "certs", "cache"):
            (folder / expected).mkdir(parents=True)
        for path, content in decode(saved, setting_files).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).touch(0o600)
            (folder / path).write_bytes(content)
        yield folder


def decode(saved: dict[str, str], setting_files: dict[str, str]) -> dict[str, bytes]:
    files = {path: base64.b64decode(text) for path, text in saved.items()}
    return files | {f"{SETTINGS_FOLDER}/{key}": text.encode() for key, text in setting_files.items()}


def collect(folder: Path) -> dict[str, str]:
    """Returns the files to save, in base64. The smallest go first, so that a disk image never displaces a key."""
    saved, room = {}, MAX_SAVED_BYTES
    for path, content in sorted(_small_files(folder), key=lambda file: (len(file[1]), file[0]))[:MAX_SAVED_FILES]:
        room -= len(content)
        if room >= 0:
            saved[path] = base64.b64encode(content).decode()
    return saved


def _small_files(folder: Path) -> Iterator[tuple[str, bytes]]:
    """Never follows a symlink, which could point at one of the console's files."""
    for parent, folders, names, descriptor in os.fwalk(folder):
        if Path(parent) == folder:
            folders[:] = set(folders) - {SETTINGS_FOLDER, "cache"}
        for name in sorted(names)[:MAX_SAVED_FILES]:
            with suppress(OSError):
                file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
                with os.fdopen(file, "rb") as stream:
                    info = os.fstat(file)
                    if stat.S_ISREG(info.st_mode) and info.st_size <= MAX_SAVED_BYTES:
                        yield str(Path(parent, name).relative_to(folder)), stream.read(MAX_SAVED_BYTES)
