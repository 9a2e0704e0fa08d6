"""Free space on the disk of the console's home."""

import os
from dataclasses import dataclass

from django.conf import settings
from django.template.defaultfilters import filesizeformat

#: PostgreSQL creates its write-ahead log in files of 16 MiB, and stops when it cannot.
FULL_BYTES = 32 * 2**20
FULL_INODES = 100
#: Space is low below this share and also below these amounts, so that a large disk causes no early warning.
LOW_SHARE = 0.1
LOW_BYTES = 10 * 2**30
LOW_INODES = 100_000


@dataclass(frozen=True)
class Space:
    free_bytes: int
    total_bytes: int
    free_inodes: int
    #: Zero on a file system that has no fixed number.
    total_inodes: int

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


def space() -> Space:
    home = settings.MOORAGE.home  # a stateless replica may not have created it
    stats = os.statvfs(next(folder for folder in (home, *home.parents) if folder.exists()))
    return Space(stats.f_bavail * stats.f_frsize, stats.f_blocks * stats.f_frsize, stats.f_favail, stats.f_files)
