"""Downloads a plug-in's program, and keeps it in MOORAGE_CACHE."""

import asyncio
import hashlib
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from django.conf import settings

from console.core.net import downloads
from console.core.outcomes import Failed, Outcome, Retry

from . import unpacking

MAX_BYTES = 256 * 2**20
#: The checksum algorithms, by the number of hex digits.
HASHES = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}


@dataclass(frozen=True)
class Program:
    name: str
    sha256: str


@dataclass(frozen=True)
class Package:
    driver: uuid.UUID
    url: str
    checksum: str
    domains: tuple[str, ...]

    @property
    def folder(self) -> Path:
        return settings.MOORAGE.cache / "drivers" / self.driver.hex

    def path(self, program: Program) -> Path:
        return self.folder / program.sha256 / f"{unpacking.PREFIX}{program.name}"

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """Yields a path for a download, in a temporary folder."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder, prefix=".download-") as folder:
                yield Path(folder, "download")
        except OSError as error:
            raise Retry("CacheError", f"The plug-in cannot be written to MOORAGE_CACHE: {error}.") from error

    async def download(self, target: Path) -> None:
        with target.open("wb") as file:
            await downloads.download(self.url, file.write, max_bytes=MAX_BYTES, trusted=True, domains=self.domains)
        if self.checksum and (actual := await _digest(target, HASHES[len(self.checksum)])) != self.checksum:
            problem = f"The download's {HASHES[len(self.checksum)]} checksum is {actual}, not {self.checksum}."
            raise Failed("ChecksumMismatch", f"{problem} Check the URL and the checksum.")

    async def unpack(self, download: Path, default_name: str) -> Program:
        draft = download.with_name("program")
        file_name = unquote(urlsplit(self.url).path).rpartition("/")[2]
        name = await asyncio.to_thread(unpacking.unpack, download, file_name, draft)
        program = Program(name or default_name, await _digest(draft, "sha256"))
        draft.chmod(0o755)
        self.path(program).parent.mkdir(exist_ok=True)
        draft.rename(self.path(program))
        return program

    async def binary(self, installed: Program) -> Path:
        """Returns the program's path. Downloads it again if needed: a cache can be emptied, and is not shared."""
        path = self.path(installed)
        if path.is_file() and await _digest(path, "sha256") == installed.sha256:
            return path
        try:
            with self.workspace() as download:
                await self.download(download)
                downloaded = await self.unpack(download, installed.name)
        except Outcome as outcome:
            outcome.message = f"The plug-in is no longer in the cache, and cannot be fetched again. {outcome.message}"
            raise
        if downloaded.sha256 != installed.sha256:
            self.discard(downloaded)
            problem = "The plug-in is no longer in the cache, and its URL now gives another program."
            raise Failed("PluginChanged", f"{problem} To install that one, a superuser must set its checksum.")
        return self.path(downloaded)

    def discard(self, program: Program) -> None:
        shutil.rmtree(self.path(program).parent, ignore_errors=True)

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


async def _digest(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return (await asyncio.to_thread(hashlib.file_digest, file, algorithm)).hexdigest()
