"""Deletes from the private registry's folder, since Distribution cannot remove repositories or blobs while it runs."""

import asyncio
import fcntl
import os
import shutil
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import IO

from django.conf import settings

from clusters import registry
from console.core.outcomes import Wait
from console.environment import private_folder

LOCK_TIMEOUT_SECONDS = 3
POLL_SECONDS = 0.02
#: In a repository, these hold ALGORITHM/DIGEST/link for every blob that the repository may serve.
LINK_FOLDERS = ("_layers", "_manifests/revisions")


@asynccontextmanager
async def shared_lock() -> AsyncIterator[None]:
    """A shared lock for each request that can link a blob, so that a purge never sees a half-finished one."""
    with _lock_file() as file:
        while not _try_lock(file, fcntl.LOCK_SH):
            await asyncio.sleep(POLL_SECONDS)
        yield


def purge(prefix: str, space_uid: uuid.UUID) -> None:
    """Removes the repositories at and below a path, and every blob that no other repository links. Idempotent."""
    folder = registry.data_folder(settings.MOORAGE)
    if not folder.exists():
        return
    root, trash = folder / "docker/registry/v2", folder / "trash" / space_uid.hex
    # Pushes wait for this lock, so only rename under it. After a crash, the trash shows that blobs may be left.
    with _exclusive_lock():
        repositories = root / "repositories" / prefix
        if repositories.exists():
            _move_to_trash(repositories, trash)
        if not trash.exists():
            return
        linked = set(_linked_blobs(root / "repositories"))
        for blob in list(root.glob("blobs/*/*/*")):
            if blob.name not in linked:
                _move_to_trash(blob, trash)
    shutil.rmtree(trash)


def _linked_blobs(folder: Path) -> Iterator[str]:
    """Does not use glob, which would treat an unreadable folder as one that links nothing."""
    for links in (folder / name for name in LINK_FOLDERS):
        for algorithm in _folders_in(links):
            yield from (blob.name for blob in _folders_in(algorithm) if (blob / "link").exists())
    for below in _folders_in(folder):
        if not below.name.startswith("_"):  # no component of a repository's name starts with _
            yield from _linked_blobs(below)


def _folders_in(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [Path(entry) for entry in entries if entry.is_dir()]
    except FileNotFoundError:
        return []


def _move_to_trash(path: Path, trash: Path) -> None:
    trash.mkdir(parents=True, exist_ok=True)
    path.rename(trash / uuid.uuid4().hex)


@contextmanager
def _exclusive_lock() -> Iterator[None]:
    deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
    with _lock_file() as file:
        while not _try_lock(file, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise Wait("PushesUnderWay", "Waiting for the pushes that are under way.", 2)
            time.sleep(POLL_SECONDS)
        yield


def _lock_file() -> IO[str]:
    return (private_folder(registry.data_folder(settings.MOORAGE)) / "lock").open("a")


def _try_lock(file: IO[str], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
