"""Finds the plug-in in a download. Only that one file is written, under a name of Moorage's choosing."""

import bz2
import gzip
import lzma
import platform
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from console.core.outcomes import Failed

PREFIX = "docker-machine-driver-"
MAX_UNPACKED_BYTES = 512 * 2**20
MAX_MEMBERS = 10_000
COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
ELF = b"\x7fELF"
# Windows, and macOS in its three forms.
OTHER_SYSTEMS = (b"MZ", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
ARCHIVE_ERRORS = (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, RuntimeError, OSError)


@dataclass(frozen=True)
class Member:
    path: str
    size: int
    #: None for a folder or a link.
    open: Callable[[], Any] | None


def unpack(download: Path, file_name: str, target: Path) -> str:
    """Writes the program to `target`, and returns the driver's name if the file name contains one. Blocks."""
    try:
        plain = _decompressed(download)
        if _is_program(_head(plain)):
            _require_native(_head(plain))
            plain.rename(target)
            return _driver_name(file_name)
        if tarfile.is_tarfile(plain):
            with tarfile.open(plain, "r:") as tar:
                members = (Member(e.name, e.size, partial(tar.extractfile, e) if e.isfile() else None) for e in tar)
                return _extract(members, target)
        if _head(plain).startswith(b"PK"):
            with zipfile.ZipFile(plain) as archive:
                entries = archive.infolist()
                return _extract((Member(e.filename, e.file_size, partial(archive.open, e)) for e in entries), target)
    except ARCHIVE_ERRORS as error:
        if isinstance(error, OSError) and error.errno:  # a disk error; those of gzip and bzip2 have no errno
            raise
        raise Failed("BadArchive", f"The archive cannot be unpacked: {error}. Check the URL.") from error
    raise Failed("NotAPlugin", "The download is not a program, a tar or a zip. Give the URL of the file, not its page.")


def _driver_name(file_name: str) -> str:
    match = re.match(rf"{PREFIX}([a-z0-9]{{1,63}})", file_name.lower())
    return match[1] if match else ""


def _extract(members: Iterator[Member], target: Path) -> str:
    size, programs = 0, []
    for count, member in enumerate(members):
        path = PurePosixPath(member.path.replace("\\", "/"))
        if path.is_absolute() or ".." in path.parts:
            raise Failed("BadArchive", f"The archive holds '{member.path[:200]}', which lies outside its folder.")
        size += member.size
        if size > MAX_UNPACKED_BYTES:
            raise _too_large()
        if count >= MAX_MEMBERS:
            raise Failed("TooLarge", f"The archive holds more than {MAX_MEMBERS} files.")
        if member.open and _driver_name(path.name):
            with member.open() as stream:
                head = stream.read(20)
                if _is_program(head):
                    programs.append((head, _driver_name(path.name), member.open))
    if not programs:
        raise Failed("NotAPlugin", f"The archive holds no program whose name starts with {PREFIX}.")
    # Prefer a build for this machine, and a binary over a script.
    head, name, opener = max(programs, key=lambda program: (_is_native(program[0]), program[0].startswith(ELF)))
    _require_native(head)
    with opener() as stream:
        _copy(stream, target)
    return name


def _decompressed(download: Path) -> Path:
    """Decompresses before tar reads it, so that the size limit also covers what tar would skip or buffer."""
    for magic, opener in COMPRESSIONS.items():
        if _head(download).startswith(magic):
            with opener(download) as stream:
                return _copy(stream, download.with_suffix(".plain"))
    return download


def _copy(stream: IO[bytes], target: Path) -> Path:
    with target.open("wb") as file:
        while chunk := stream.read(2**20):
            if file.tell() + len(chunk) > MAX_UNPACKED_BYTES:
                raise _too_large()
            file.write(chunk)
    return target


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(20)


def _is_program(head: bytes) -> bool:
    return head.startswith((ELF, b"#!", *OTHER_SYSTEMS))


def _is_native(head: bytes) -> bool:
    """Bytes 18 and 19 of an ELF header name the processor."""
    return head.startswith(b"#!") or (head.startswith(ELF) and head[18:] == _head(Path(sys.executable))[18:])


def _require_native(head: bytes) -> None:
    if not _is_native(head):
        wanted = f"Linux on {platform.machine()}"
        raise Failed("WrongPlatform", f"The plug-in is built for another system. Give the URL of a build for {wanted}.")


def _too_large() -> Failed:
    return Failed("TooLarge", f"Unpacked, the download is larger than the limit of {MAX_UNPACKED_BYTES / 2**20:g} MiB.")
