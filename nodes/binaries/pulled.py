"""A component's program, taken out of an image. The console pulls it, so it then travels like any other binary."""

import asyncio
import hashlib
import posixpath
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from console.core.net import downloads, oci
from console.core.outcomes import Failed, Retry
from console.core.programs import conda

MAX_BYTES = 512 << 20
FOLDERS = ("usr/local/bin", "usr/bin", "bin", "")


@dataclass(frozen=True)
class Access:
    logins: Mapping[str, tuple[str, str]] = field(default_factory=dict, repr=False)
    trusted: bool = False
    authorities: str = ""


@dataclass(frozen=True)
class Pulled:
    image: str
    program: str
    architecture: str
    #: Each cluster pulls for itself, and once: another may lack the right, and a tag may move between two hosts.
    cluster: str
    access: Access = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.image

    @property
    def name(self) -> str:
        return f"image-{hashlib.sha256(repr(self).encode()).hexdigest()[:24]}"

    def folder(self, cache: Path) -> Path:
        return folder_of(self.cluster, cache) / self.name

    def fetch(self, cache: Path) -> Path:
        asyncio.run(self.obtain(cache))
        return self.folder(cache)

    async def obtain(self, cache: Path) -> None:
        if conda.is_installed(folder := self.folder(cache)):
            return
        access, reference = self.access, oci.Reference.parse(self.image)
        repository = oci.Repository(reference, access.logins, trusted=access.trusted, authorities=access.authorities)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for layer in reversed(await repository.layers(self.architecture)):
                with tempfile.TemporaryFile(dir=folder) as file:
                    await repository.read(layer, file.write, MAX_BYTES)
                    if await asyncio.to_thread(self._take, file, folder):
                        return (folder / ".complete").touch()
        except OSError as error:
            raise Retry(downloads.FAILED, f"Cannot keep {self} in {folder}: {error.strerror}.") from error
        places = ", ".join(f"/{each}" for each in FOLDERS)
        raise Failed("BadImage", f"The image {self} has no file named {self.program} in any of {places}.")

    def _take(self, file: IO[bytes], folder: Path) -> bool:
        paths, unpacked = {posixpath.join(each, self.program) for each in FOLDERS}, 0
        file.seek(0)
        try:
            with tarfile.open(fileobj=file, mode="r|*") as layer:
                for entry in layer:
                    if (unpacked := unpacked + entry.size + tarfile.BLOCKSIZE) > 4 * MAX_BYTES:
                        raise Failed("TooLarge", f"A layer of {self} unpacks to more than 2 GiB.")
                    is_it = entry.isfile() and posixpath.normpath(entry.name).lstrip("/") in paths
                    if is_it and (content := layer.extractfile(entry)):
                        with (folder / self.program).open("wb") as kept:
                            shutil.copyfileobj(content, kept)
                        return True
        except (tarfile.TarError, zlib.error, EOFError):
            raise Failed("BadImage", f"A layer of {self} is not a tar archive, plain or in gzip.") from None
        return False


def folder_of(cluster: str, cache: Path) -> Path:
    return cache / "images" / cluster
