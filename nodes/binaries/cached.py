"""What Moorage downloads once, and then keeps in its cache."""

import asyncio
import hashlib
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from console.core.net import downloads
from console.core.outcomes import Retry
from console.core.programs import conda


class Cached(ABC):
    @abstractmethod
    def folder(self, cache: Path) -> Path:
        """Where its files are once it has been obtained."""

    @abstractmethod
    async def fill(self, draft: Path) -> None:
        """Put its files in an empty folder."""

    def fetch(self, cache: Path) -> Path:
        asyncio.run(self.obtain(cache))
        return self.folder(cache)

    async def obtain(self, cache: Path) -> None:
        """Download into the cache, unless it is there."""
        if conda.is_installed(folder := self.folder(cache)):
            return
        try:
            with _drafting(folder) as draft:
                await self.fill(draft)
        except OSError as error:
            raise Retry(downloads.FAILED, f"Cannot store {self} in {folder.parent}: {error.strerror}.") from error


def cache_key(source: str) -> str:
    """Consoles on one machine share the cache, so each source has its own folders: one must not feed another."""
    return hashlib.sha256(source.encode()).hexdigest()[:12]


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    """Yield an empty folder that takes this one's place in the cache, atomically, if the block succeeds."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".download-") as scratch:
        draft = Path(scratch, "draft")
        draft.mkdir()
        yield draft
        (draft / ".complete").touch()
        try:
            draft.rename(folder)
        except OSError:
            if not conda.is_installed(folder):  # otherwise another cluster's build stored it first
                shutil.rmtree(folder, ignore_errors=True)
                draft.rename(folder)
