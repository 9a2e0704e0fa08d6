"""The programs and images that the projects publish, and where each one is."""

import asyncio
import posixpath
import shutil
import tarfile
import tempfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from console.core.net import oci
from console.core.outcomes import Failed
from console.variables import UPSTREAM

from . import pulled
from .cached import Cached, cache_key
from .published import MAX_BYTES, Published

CNI_PLUGINS = ("bridge", "host-local", "loopback", "portmap")
CONTAINERD_PROGRAMS = ("containerd", "containerd-shim-runc-v2", "ctr")
IMAGE_FILE = "image.tar"


@dataclass(frozen=True)
class Download(Cached):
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

    @property
    def published(self) -> Published:
        return Published(self.source, self.path, self.sums_path, str(self))

    def folder(self, cache: Path) -> Path:
        return cache / "releases" / f"{self.name}-{self.version}-{self.architecture}-{cache_key(self.source)}"

    async def fill(self, draft: Path) -> None:
        with tempfile.TemporaryFile(dir=draft) as file:
            await self.published.read_into(file)
            await asyncio.to_thread(self._unpack, file, draft)

    def _unpack(self, file: IO[bytes], folder: Path) -> None:
        """Extract only the programs, under their base names, so that the archive cannot choose where files go."""
        if not self.members:
            return _write_program(file, folder / self.name)
        location = self.published.location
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


@dataclass(frozen=True)
class Image(Cached):
    """A container image as an archive for `ctr images import`. Upstream it is in its registry."""

    name: str
    architecture: str
    source: str = field(repr=False)

    def __str__(self) -> str:
        return f"{self.name} for {self.architecture}"

    @property
    def published(self) -> Published:
        """Its file in a mirror."""
        reference = oci.Reference.parse(self.name)
        path = f"{reference.registry}/{reference.repository}/{reference.version}/linux-{self.architecture}.tar"
        return Published(self.source, path, f"{path}.sha256", str(self))

    def folder(self, cache: Path) -> Path:
        return cache / "releases" / f"image-{cache_key(f'{self} from {self.source}')}"

    def archive(self, cache: Path) -> Path:
        return self.folder(cache) / IMAGE_FILE

    async def fill(self, draft: Path) -> None:
        with (draft / IMAGE_FILE).open("w+b") as file:
            await self.read_into(file)

    async def read_into(self, file: IO[bytes]) -> None:
        if self.source == UPSTREAM:
            await pulled.save_image(self.name, self.architecture, pulled.Access(trusted=True), file)
        else:
            await self.published.read_into(file)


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


def containerd(source: str, version: str, architecture: str) -> Download:
    """The static build, since the other needs a newer glibc than RHEL 9 has."""
    path = f"{_github('containerd/containerd', version)}/containerd-static-{version}-linux-{architecture}.tar.gz"
    return Download("containerd", version, architecture, source, path, f"{path}.sha256sum", CONTAINERD_PROGRAMS)


def runc(source: str, version: str, architecture: str) -> Download:
    folder = _github("opencontainers/runc", version)
    return Download("runc", version, architecture, source, f"{folder}/runc.{architecture}", f"{folder}/runc.sha256sum")


def kube_router(source: str, version: str, architecture: str) -> Download:
    folder = _github("cloudnativelabs/kube-router", version)
    path = f"{folder}/kube-router_{version}_linux_{architecture}.tar.gz"
    return Download("kube-router", version, architecture, source, path, f"{folder}/checksums.txt", ("kube-router",))


def _github(project: str, version: str) -> str:
    return f"github.com/{project}/releases/download/v{version}"


def _write_program(content: IO[bytes], path: Path) -> None:
    with path.open("wb") as file:
        shutil.copyfileobj(content, file)
    path.chmod(0o755)
