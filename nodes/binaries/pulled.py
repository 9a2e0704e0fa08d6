"""Pulls container images on the console: whole, or for one program that is copied to hosts like any other binary."""

import asyncio
import hashlib
import io
import json
import posixpath
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from console.core.net import oci
from console.core.outcomes import Failed

from .cached import Cached

MAX_BYTES = 512 << 20
FOLDERS = ("usr/local/bin", "usr/bin", "bin", "")


@dataclass(frozen=True)
class Access:
    logins: Mapping[str, tuple[str, str]] = field(default_factory=dict, repr=False)
    trusted: bool = False
    authorities: str = ""

    def repository(self, image: str) -> oci.Repository:
        return oci.Repository(
            oci.Reference.parse(image), self.logins, trusted=self.trusted, authorities=self.authorities
        )


@dataclass(frozen=True)
class Pulled(Cached):
    """Its repr is hashed into paths and component digests, so renaming the class or a field restarts units."""

    image: str
    program: str
    architecture: str
    #: The cluster's uid. Each cluster pulls once, for itself: another may lack access, and a tag may move.
    cluster: str
    access: Access = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.image

    @property
    def name(self) -> str:
        return f"image-{hashlib.sha256(repr(self).encode()).hexdigest()[:24]}"

    def folder(self, cache: Path) -> Path:
        return folder_of(self.cluster, cache) / self.name

    async def fill(self, draft: Path) -> None:
        draft.chmod(0o700)  # the image may be private
        repository = self.access.repository(self.image)
        for layer in reversed(await repository.layers(self.architecture)):
            with tempfile.TemporaryFile(dir=draft) as file:
                await repository.read(layer, file.write, MAX_BYTES)
                if await asyncio.to_thread(self._extract_program, file, draft):
                    return
        searched = ", ".join(f"/{path}" for path in FOLDERS)
        raise Failed("BadImage", f"The image {self} has no file named {self.program} in any of {searched}.")

    def _extract_program(self, file: IO[bytes], folder: Path) -> bool:
        paths = {posixpath.join(path, self.program) for path in FOLDERS}
        unpacked = 0
        file.seek(0)
        try:
            with tarfile.open(fileobj=file, mode="r|*") as layer:
                for entry in layer:
                    unpacked += entry.size + tarfile.BLOCKSIZE
                    if unpacked > 4 * MAX_BYTES:
                        raise Failed("TooLarge", f"A layer of {self} unpacks to more than 2 GiB.")
                    is_program = entry.isfile() and posixpath.normpath(entry.name).lstrip("/") in paths
                    if is_program and (content := layer.extractfile(entry)):
                        with (folder / self.program).open("wb") as target:
                            shutil.copyfileobj(content, target)
                        return True
        except (tarfile.TarError, zlib.error, EOFError):
            raise Failed("BadImage", f"A layer of {self} is not a tar archive, plain or in gzip.") from None
        return False


async def save_image(name: str, architecture: str, access: Access, file: IO[bytes], max_bytes: int = MAX_BYTES) -> None:
    """Write an archive that `ctr images import` reads. The layers stay compressed."""
    repository = access.repository(name)
    manifest = await repository.manifest(architecture)
    if not manifest.config:
        raise Failed("BadImage", f"{name} is not a container image.")
    paths = {blob.digest: f"blobs/{blob.digest.replace(':', '/')}" for blob in (manifest.config, *manifest.layers)}
    layers = [paths[layer.digest] for layer in manifest.layers]
    index = json.dumps([{"Config": paths[manifest.config.digest], "RepoTags": [name], "Layers": layers}]).encode()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for blob in {blob.digest: blob for blob in (manifest.config, *manifest.layers)}.values():
            with tempfile.TemporaryFile() as content:
                await repository.read(blob, content.write, max(0, max_bytes - file.tell()))
                await asyncio.to_thread(_add, archive, paths[blob.digest], content)
        _add(archive, "manifest.json", io.BytesIO(index))
    file.flush()


def _add(archive: tarfile.TarFile, name: str, content: IO[bytes]) -> None:
    entry = tarfile.TarInfo(name)
    entry.size = content.seek(0, io.SEEK_END)
    content.seek(0)
    archive.addfile(entry, content)


def folder_of(cluster: str, cache: Path) -> Path:
    return cache / "images" / cluster
