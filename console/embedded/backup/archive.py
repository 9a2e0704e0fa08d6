"""Writes and reads the backup file: a gzipped tar that starts with its manifest."""

import gzip
import os
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import msgspec

from console.core.db.schema import Key
from console.environment import StartupError

FORMAT = 1
MANIFEST = "manifest.json"
DATABASE = "database"
KEYS = "encryption-keys"
#: The folders of a home whose contents cannot be recreated.
FOLDERS = ("backups", "registry")


class Manifest(msgspec.Struct, rename="camel"):
    format: int
    version: str
    created_at: datetime
    migrations: list[Key]
    #: Stored digests depend on this key. It is encrypted, so it also shows whether a restore has the right key.
    signing_key: str


class _AnyManifest(msgspec.Struct):
    format: int


def write(path: Path, manifest: Manifest, staged: Path, home: Path, folders: Sequence[str]) -> None:
    """Write the file atomically, readable only by its owner."""
    (staged / MANIFEST).write_bytes(msgspec.json.encode(manifest))
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as temporary:
        with tarfile.open(fileobj=temporary, mode="w:gz", compresslevel=3) as tar:
            tar.add(staged / MANIFEST, MANIFEST, filter=_ownerless)
            if (staged / KEYS).exists():
                tar.add(staged / KEYS, KEYS, filter=_ownerless)
            for root, names in ((staged, (DATABASE,)), (home, folders)):
                for file in _files(root, names):
                    with suppress(FileNotFoundError):  # deleted just now
                        tar.add(file, file.relative_to(root), filter=_ownerless)
        temporary.flush()
        os.fsync(temporary.fileno())
        Path(temporary.name).replace(path)
        Path(temporary.name).touch()  # NamedTemporaryFile deletes this name on exit


@contextmanager
def opened(path: Path, home: Path, name: str = "") -> Iterator[tuple[Manifest, Path]]:
    """Unpack a backup into a temporary folder in the home, and verify its checksum. Messages call it `name`."""
    name = name or str(path)
    with tempfile.TemporaryDirectory(dir=home, prefix="restoring-") as temporary:
        folder = Path(temporary)
        try:
            with gzip.open(path) as stream:
                with tarfile.open(fileobj=stream, mode="r|") as tar:
                    first = tar.next()
                    if not (first and first.name == MANIFEST):
                        raise StartupError(f"{name} is not a backup of Moorage.")
                    tar.extractall(folder, filter="data")
                while stream.read(1 << 20):  # the checksum is at the end
                    pass
            text = (folder / MANIFEST).read_bytes()
            file_format = msgspec.json.decode(text, type=_AnyManifest).format
            if file_format != FORMAT:
                raise StartupError(f"{name} has the format {file_format}, so it is from a newer release. Install that.")
            manifest = msgspec.json.decode(text, type=Manifest)
        except (gzip.BadGzipFile, EOFError, zlib.error, tarfile.TarError, msgspec.DecodeError) as error:
            raise StartupError(f"{name} is damaged, or is not a backup of Moorage: {error}.") from None
        yield manifest, folder


def _files(root: Path, names: Sequence[str]) -> Iterator[Path]:
    for name in names:
        for folder, subfolders, files in os.walk(root / name):
            subfolders[:] = sorted(set(subfolders) - {"_uploads"})  # skip the registry's unfinished pushes
            yield from (Path(folder, file) for file in sorted(files))


def _ownerless(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)
