"""Reads files as their projects publish them: from the projects' own sites, or from the same paths in a mirror."""

import asyncio
import hashlib
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from console.core.net import downloads
from console.core.outcomes import Failed
from console.variables import UPSTREAM

MAX_BYTES = 512 << 20
MAX_SUMS_BYTES = 1 << 20


@dataclass(frozen=True)
class Published:
    #: UPSTREAM, or a mirror's URL or folder.
    source: str
    #: The URLs of the file and of its checksum, without https://.
    path: str
    sums_path: str
    #: What the file is, for messages.
    title: str

    @property
    def location(self) -> str:
        return self._locate(self.path)

    async def read_into(self, file: IO[bytes]) -> bytes:
        """Write the file, check it against its published sum, and rewind it. Returns the file of sums."""
        sums = bytearray()
        await self._read(self.sums_path, sums.extend, MAX_SUMS_BYTES)
        published = self.sum_in(bytes(sums))
        await self._read(self.path, file.write, MAX_BYTES)
        actual = await asyncio.to_thread(sha256_of, file)
        if actual != published:
            raise Failed(
                "ChecksumMismatch",
                f"{self.location} has the SHA-256 sum {actual}, and not the published {published}. "
                "It is truncated or altered, and was discarded. Fix the source, then retry.",
            )
        return bytes(sums)

    def sum_in(self, sums: bytes) -> str:
        """Kubernetes publishes a bare checksum. The other projects publish the output of sha256sum."""
        wanted = posixpath.basename(self.path)
        for line in sums.decode("utf-8-sig", errors="replace").splitlines():
            match = re.fullmatch(r"([0-9a-fA-F]{64})(?:\s+\*?(.+))?", line.strip())
            if match and posixpath.basename(match[2] or "-") in (wanted, "-"):
                return match[1].lower()
        location = self._locate(self.sums_path)
        raise Failed("ChecksumMissing", f"{location} has no SHA-256 sum for {wanted}. Restore that file, then retry.")

    def _locate(self, path: str) -> str:
        return f"https://{path}" if self.source == UPSTREAM else f"{self.source}/{path}"

    async def _read(self, path: str, sink: Callable[[bytes], object], max_bytes: int) -> None:
        location = self._locate(path)
        try:
            if location.startswith("/"):
                await asyncio.to_thread(_read_file, Path(location), sink, max_bytes)
            else:
                await downloads.download(location, sink, max_bytes=max_bytes, trusted=True)
        except Failed as failure:
            remedy = "Check that this version exists" if self.source == UPSTREAM else "Check the mirror"
            message = f"Cannot get {self.title}. {failure.message} {remedy}, then retry."
            raise Failed(failure.reason, message) from failure


def sha256_of(file: IO[bytes]) -> str:
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    return str(digest)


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
