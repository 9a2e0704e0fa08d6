"""The room that is left where the console keeps its data."""

import os
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.template.defaultfilters import filesizeformat

#: PostgreSQL makes its log in files of 16 MiB, and stops when it cannot.
FULL_BYTES, FULL_INODES = 32 * 2**20, 100
#: Nearly full is below this share and also below these amounts, so that a large disk is not raised too early.
LOW_SHARE, LOW_BYTES, LOW_INODES = 0.1, 10 * 2**30, 100_000


@dataclass(frozen=True)
class Room:
    free_bytes: int
    total_bytes: int
    free_inodes: int
    #: Zero on a file system that has no fixed number.
    total_inodes: int

    @classmethod
    def of(cls, folder: Path) -> "Room":
        found = os.statvfs(folder)
        return cls(found.f_bavail * found.f_frsize, found.f_blocks * found.f_frsize, found.f_favail, found.f_files)

    @property
    def is_full(self) -> bool:
        return self.free_bytes < FULL_BYTES or self.free_inodes < min(FULL_INODES, self.total_inodes)

    @property
    def is_low(self) -> bool:
        return self.is_full or self.free_bytes < min(LOW_BYTES, LOW_SHARE * self.total_bytes) or self._lacks_inodes

    @property
    def _lacks_inodes(self) -> bool:
        return self.free_inodes < min(LOW_INODES, LOW_SHARE * self.total_inodes)

    def __str__(self) -> str:
        if self._lacks_inodes:
            return f"room for only {self.free_inodes:,} more files"
        return f"{filesizeformat(self.free_bytes)} of {filesizeformat(self.total_bytes)} free"


def room() -> Room:
    """A replica that keeps nothing of its own may have no home yet."""
    home = settings.MOORAGE.home
    return Room.of(next(folder for folder in (home, *home.parents) if folder.exists()))
