"""A snapshot's file: a line that names the format, and then etcd's database, compressed and encrypted."""

import base64
import shutil
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from django.conf import settings
from django.core.files import File
from django.core.files.storage import Storage

from console.core import storage
from console.core.outcomes import Failed, Retry
from console.environment import private_folder
from nodes.engine.topology.keys import ClusterKeys
from nodes.models import Snapshot

FORMAT = b"moorage-snapshot/1\n"
#: Twice what etcd advises for a database.
MAX_BYTES = 16 << 30
CHUNK_BYTES = 1 << 20


class Encryptor:
    """Compresses and encrypts the database into a file, chunk by chunk."""

    def __init__(self, snapshot: Snapshot, file: IO[bytes]) -> None:
        self.file, self.size = file, 0
        self.compressor = zlib.compressobj(1)
        self.cipher = Cobblestone256Encryptor(*_key(snapshot))
        file.write(FORMAT)

    def write(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self.size > MAX_BYTES:
            raise Failed("TooLarge", f"etcd's database is larger than the limit of {MAX_BYTES >> 30} GiB.")
        self.file.write(self.cipher.update(self.compressor.compress(chunk)))

    def finish(self) -> None:
        self.file.write(self.cipher.update(self.compressor.flush()) + self.cipher.finalize())


def store(snapshot: Snapshot, file: IO[bytes]) -> None:
    with _storage(snapshot) as place:
        file.seek(0)
        place.save(snapshot.file_name, File(file))


def read_back(snapshot: Snapshot, database: Path) -> None:
    """Decrypt the file into `database`. Raises Failed if it is missing, altered, or another snapshot's."""
    cipher, decompressor = Cobblestone256Decryptor(*_key(snapshot)), zlib.decompressobj()
    with _storage(snapshot) as place:
        if not place.exists(snapshot.file_name):
            raise Failed("Missing", f"The file {snapshot.file_name} is missing from {_location(snapshot)}.")
        with place.open(snapshot.file_name) as encrypted, database.open("wb") as plain:
            try:
                if encrypted.read(len(FORMAT)) != FORMAT:
                    raise InvalidTag
                while chunk := encrypted.read(CHUNK_BYTES):
                    plain.write(decompressor.decompress(cipher.update(chunk)))
                plain.write(decompressor.decompress(cipher.finalize()))
            except InvalidTag:
                problem = "was altered"
                if encrypted.size != snapshot.size:
                    problem = f"has {encrypted.size:,} bytes of {snapshot.size:,}"
                raise Failed("Damaged", f"The file {snapshot.file_name} {problem}.") from None


def delete(snapshot: Snapshot) -> None:
    if snapshot.location:
        with _storage(snapshot) as place:
            place.delete(snapshot.file_name)


def describe(snapshot: Snapshot) -> list[str]:
    return [f"The snapshot {snapshot} ({snapshot.file_name} in {_location(snapshot)})"] if snapshot.location else []


@contextmanager
def scratch(name: object) -> Iterator[Path]:
    """Yield a private folder. Its name is fixed, so that the next attempt clears what a killed one left."""
    folder = private_folder(settings.MOORAGE.home / "scratch") / str(name)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        yield private_folder(folder)
    except OSError as error:
        raise Retry("NoScratchSpace", f"Cannot work in {folder}: {error.strerror}.") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _key(snapshot: Snapshot) -> tuple[bytes, bytes]:
    """The key derives from the cluster's keys, so that a console which adopts the cluster can read its snapshots."""
    root = base64.b64decode(ClusterKeys.of(snapshot.cluster).encryption_keys[snapshot.key_name])
    return HKDF(SHA256(), 32, None, FORMAT).derive(root), snapshot.uid.bytes


def _folder() -> Path:
    return settings.MOORAGE.home / "backups"


def _location(snapshot: Snapshot) -> str:
    return storage.describe(snapshot.location, _folder())


def _storage(snapshot: Snapshot) -> AbstractContextManager[Storage]:
    return storage.opened(snapshot.location, _folder())
