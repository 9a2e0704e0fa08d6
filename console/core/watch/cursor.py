"""The cursor of a list or a watch: which changes its holder has been told of."""

import base64
import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from operator import xor
from typing import Self
from uuid import UUID

#: An object's creation time in microseconds, and its uid. Events go out in this order, so that an object is deleted
#: before another of the same name is added.
Position = tuple[int, int]
END: Position = (2**63, 0)
DIGEST_BITS = 48
MAX_BYTES = 32_768
SNAPSHOT = re.compile(r"[1-9][0-9]{0,17}:[1-9][0-9]{0,17}:([0-9]{1,18}(,[0-9]{1,18})*)?")


def digest_of(uids: Iterable[UUID]) -> int:
    """Fingerprint a set of objects. The last bits of a uid are random."""
    return reduce(xor, (uid.int for uid in uids), 0) % 2**DIGEST_BITS


@dataclass(frozen=True)
class Cursor:
    #: Names the journal that the snapshots refer to. A restore starts another.
    epoch: str
    #: The `digest_of` the objects that the holder has.
    digest: int = 0
    #: Ranges of objects, each as its last position and the PostgreSQL snapshot at which the holder has it, or "" if
    #: not at all. There are several only part-way through the events of one snapshot.
    ranges: tuple[tuple[Position, str], ...] = ((END, ""),)

    def __str__(self) -> str:
        packed = zlib.compress(json.dumps([self.epoch, self.digest, self.ranges], separators=(",", ":")).encode())
        return base64.urlsafe_b64encode(packed).decode().rstrip("=")

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError."""
        try:
            unpacked = zlib.decompressobj().decompress(base64.urlsafe_b64decode(text + "=="), MAX_BYTES)
            epoch, digest, given = json.loads(unpacked)
            ranges = tuple(((int(time), int(uid)), str(snapshot)) for (time, uid), snapshot in given)
            cursor = cls(str(epoch), int(digest), ranges)
        except (zlib.error, TypeError, RecursionError, OverflowError) as error:
            raise ValueError(text) from error
        if not ranges or ranges[-1][0] != END or not all(map(_is_snapshot, cursor.snapshots)):
            raise ValueError(text)
        return cursor

    @property
    def snapshots(self) -> set[str]:
        return {snapshot for _, snapshot in self.ranges if snapshot}

    def snapshot_at(self, position: Position) -> str:
        return next(snapshot for last, snapshot in self.ranges if position <= last)

    def advanced(self, last: Position, snapshot: str, digest: int) -> Self:
        """Return the cursor of a holder who has caught up with `snapshot`, as far as the position `last`."""
        behind = (entry for entry in self.ranges if entry[0] > last)
        return replace(self, digest=digest, ranges=((last, snapshot), *behind))


def bounds(snapshot: str) -> tuple[int, int]:
    """Return the oldest transaction that was running at a snapshot, and the first that had not begun."""
    oldest, first_unseen, _ = snapshot.split(":")
    return int(oldest), int(first_unseen)


def _is_snapshot(text: str) -> bool:
    return bool(SNAPSHOT.fullmatch(text)) and bounds(text)[0] <= bounds(text)[1]
