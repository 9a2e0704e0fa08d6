"""The private registry's folder. Distribution can neither remove a repository nor free the disk while it runs."""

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

PATIENCE_SECONDS = 3
POLL_SECONDS = 0.02
#: Below a repository, each holds ALGORITHM/DIGEST/link for every blob that the repository may serve.
LINK_FOLDERS = ("_layers", "_manifests/revisions")


@asynccontextmanager
async def committing() -> AsyncIterator[None]:
    """Held around each request that can link a blob, so that a purge never sees one half done."""
    with _lock_file() as file:
        while not _try_lock(file, fcntl.LOCK_SH):
            await asyncio.sleep(POLL_SECONDS)
        yield


def purge(prefix: str, key: uuid.UUID) -> None:
    """Remove the repositories at and below a path, and every blob that no other links. Can run twice."""
    folder = registry.data_folder(settings.MOORAGE)
    if not folder.exists():
        return
    root, trash = folder / "docker/registry/v2", folder / "trash" / key.hex
    # Pushes wait meanwhile, so things are only renamed. The trash outlives a crash, and says that blobs may be left.
    with _no_commits():
        if (doomed := root / "repositories" / prefix).exists():
            _discard(doomed, trash)
        if not trash.exists():
            return
        linked = set(_linked(root / "repositories"))
        for blob in list(root.glob("blobs/*/*/*")):
            if blob.name not in linked:
                _discard(blob, trash)
    shutil.rmtree(trash)


def _linked(folder: Path) -> Iterator[str]:
    """Not by glob, which would take a folder that it cannot read for one that links nothing."""
    for links in (folder / name for name in LINK_FOLDERS):
        for algorithm in _folders_in(links):
            yield from (each.name for each in _folders_in(algorithm) if (each / "link").exists())
    for below in _folders_in(folder):
        if not below.name.startswith("_"):  # no part of a repository's name does
            yield from _linked(below)


def _folders_in(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [Path(entry) for entry in entries if entry.is_dir()]
    except FileNotFoundError:
        return []


def _discard(path: Path, trash: Path) -> None:
    trash.mkdir(parents=True, exist_ok=True)
    path.rename(trash / uuid.uuid4().hex)


@contextmanager
def _no_commits() -> Iterator[None]:
    deadline = time.monotonic() + PATIENCE_SECONDS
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
