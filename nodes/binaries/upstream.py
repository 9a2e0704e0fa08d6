"""The projects' own downloads, from their sites or from a mirror, checked against their published sums."""

import asyncio
import hashlib
import posixpath
import re
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from console.core.net import downloads
from console.core.outcomes import Failed, Retry
from console.core.programs import conda
from console.variables import UPSTREAM

MAX_BYTES = 512 << 20
MAX_SUMS_BYTES = 1 << 20
CNI_PLUGINS = ("bridge", "host-local", "loopback", "portmap")


@dataclass(frozen=True)
class Download:
    name: str
    version: str
    architecture: str
    # The repr is hashed into component digests. The fields below stay out of it, so a mirror can move without restarts.
    source: str = field(repr=False)
    #: The URLs of the file and of its checksum, without https://. A mirror has the same paths.
    path: str = field(repr=False)
    sums_path: str = field(repr=False)
    #: The programs to extract from the archive. If empty, the download is the program itself.
    members: tuple[str, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return f"{self.name} {self.version} for {self.architecture}"

    def locate(self, path: str) -> str:
        return f"https://{path}" if self.source == UPSTREAM else f"{self.source}/{path}"

    def folder(self, cache: Path) -> Path:
        """Consoles on one machine share the cache, so the folder is per source: one's mirror must not feed another."""
        source_hash = hashlib.sha256(self.source.encode()).hexdigest()[:12]
        return cache / "releases" / f"{self.name}-{self.version}-{self.architecture}-{source_hash}"

    def fetch(self, cache: Path) -> Path:
        asyncio.run(self.obtain(cache))
        return self.folder(cache)

    async def obtain(self, cache: Path) -> None:
        """Download into the cache, unless it is there. The folder appears atomically."""
        if conda.is_installed(folder := self.folder(cache)):
            return
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            sums = bytearray()
            await self._read(self.sums_path, sums.extend, MAX_SUMS_BYTES)
            published = self._published_sum(sums)
            with tempfile.TemporaryFile(dir=folder.parent) as file:
                await self._read(self.path, file.write, MAX_BYTES)
                await asyncio.to_thread(self._verify_and_store, file, published, folder)
        except OSError as error:
            raise Retry(downloads.FAILED, f"Cannot store {self} in {folder.parent}: {error.strerror}.") from error

    async def _read(self, path: str, sink: Callable[[bytes], object], max_bytes: int) -> None:
        location = self.locate(path)
        try:
            if location.startswith("/"):
                await asyncio.to_thread(_read_file, Path(location), sink, max_bytes)
            else:
                await downloads.download(location, sink, max_bytes=max_bytes, trusted=True)
        except Failed as failure:
            remedy = "Check that this version exists" if self.source == UPSTREAM else "Check the mirror"
            raise Failed(failure.reason, f"Cannot get {self}. {failure.message} {remedy}, then retry.") from failure

    def _published_sum(self, sums: bytearray) -> str:
        """Kubernetes publishes a bare checksum. The other projects publish the output of sha256sum."""
        wanted = posixpath.basename(self.path)
        for line in sums.decode("utf-8-sig", errors="replace").splitlines():
            match = re.fullmatch(r"([0-9a-fA-F]{64})(?:\s+\*?(.+))?", line.strip())
            if match and posixpath.basename(match[2] or "-") in (wanted, "-"):
                return match[1].lower()
        location = self.locate(self.sums_path)
        raise Failed("ChecksumMissing", f"{location} has no SHA-256 sum for {wanted}. Restore that file, then retry.")

    def _verify_and_store(self, file: IO[bytes], published: str, folder: Path) -> None:
        file.seek(0)
        actual = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        if actual != published:
            raise Failed(
                "ChecksumMismatch",
                f"{self.locate(self.path)} has the SHA-256 sum {actual}, and not the published {published}. "
                "It is truncated or altered, and was discarded. Fix the source, then retry.",
            )
        file.seek(0)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".download-") as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            if self.members:
                self._unpack(file, draft)
            else:
                _write_program(file, draft / self.name)
            (draft / ".complete").touch()
            try:
                draft.rename(folder)
            except OSError:
                if not conda.is_installed(folder):  # otherwise another cluster's build stored it first
                    raise

    def _unpack(self, file: IO[bytes], folder: Path) -> None:
        """Extract only the programs, under their base names, so that the archive cannot choose where files go."""
        location = self.locate(self.path)
        try:
            with tarfile.open(fileobj=file, mode="r|gz") as archive:
                for entry in archive:
                    name = posixpath.basename(entry.name)
                    if name in self.members and entry.isfile() and entry.size <= MAX_BYTES:
                        _write_program(archive.extractfile(entry), folder / name)  # type: ignore[arg-type]
        except (tarfile.TarError, zlib.error, EOFError) as error:
            raise Failed("BadArchive", f"{location} is not a whole .tar.gz archive. Replace it, then retry.") from error
        if missing := [name for name in self.members if not (folder / name).exists()]:
            raise Failed("BadArchive", f"{location} does not hold {', '.join(missing)}. Replace it, then retry.")


def kubernetes(source: str, version: str, architecture: str, program: str) -> Download:
    path = f"dl.k8s.io/release/v{version}/bin/linux/{architecture}/{program}"
    return Download(program, version, architecture, source, path, f"{path}.sha256")


def etcd(source: str, version: str, architecture: str, program: str = "etcd") -> Download:
    folder = _github("etcd-io/etcd", version)
    path = f"{folder}/etcd-v{version}-linux-{architecture}.tar.gz"
    return Download(program, version, architecture, source, path, f"{folder}/SHA256SUMS", (program,))


def coredns(source: str, version: str, architecture: str) -> Download:
    path = f"{_github('coredns/coredns', version)}/coredns_{version}_linux_{architecture}.tgz"
    return Download("coredns", version, architecture, source, path, f"{path}.sha256", ("coredns",))


def cni(source: str, version: str, architecture: str) -> Download:
    path = f"{_github('containernetworking/plugins', version)}/cni-plugins-linux-{architecture}-v{version}.tgz"
    return Download("cni-plugins", version, architecture, source, path, f"{path}.sha256", CNI_PLUGINS)


def _github(project: str, version: str) -> str:
    return f"github.com/{project}/releases/download/v{version}"


def _read_file(path: Path, sink: Callable[[bytes], object], max_bytes: int) -> None:
    try:
        file = path.open("rb")
    except OSError as error:
        raise Failed(downloads.FAILED, f"{path}: {error.strerror}.") from error
    with file:
        if path.stat().st_size > max_bytes:
            raise Failed("TooLarge", f"{path} is larger than the limit of {max_bytes >> 20} MiB.")
        while chunk := file.read(1 << 20):
            sink(chunk)


def _write_program(content: IO[bytes], path: Path) -> None:
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
    path.chmod(0o755)
